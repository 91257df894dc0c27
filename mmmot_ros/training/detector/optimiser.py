"""The optimiser of our networks: orthogonalised momentum for hidden weights, AdamW for the rest."""

from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.92


class Optimiser:
    """Muon (Jordan et al., 2024) with a warm-up and a linear decay of the rate to zero."""

    def __init__(self, network: nn.Module, steps: int, rate: float, decay: float) -> None:
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        self._hidden = [
            weight for weight in trained if weight.ndim > 1 and min(weight.shape[:2]) >= 24
        ]
        self._momenta = [torch.zeros_like(weight) for weight in self._hidden]
        others = [
            weight for weight in trained if all(weight is not hidden for hidden in self._hidden)
        ]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.0, foreach=True)
        self._network = network
        self._steps = steps
        self._rate = rate
        self._decay = decay
        self.step = 0

    def state_dict(self) -> dict[str, Any]:
        """Return what is needed to go on from here."""
        return {"step": self.step, "momenta": self._momenta, "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Undo `state_dict`."""
        self.step = state["step"]
        self._adam.load_state_dict(state["adam"])
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)

    def minimise(self, loss: Tensor) -> None:
        """Take one step down a loss."""
        self._network.zero_grad()
        loss.backward()
        self.step += 1
        progress = self.step / (self._steps + 1)
        rate = self._rate * min(progress / 0.01, 1.0, (1 - progress) / 0.75)
        with torch.no_grad():
            nn.utils.clip_grad_norm_(self._network.parameters(), 10.0, foreach=True)
            self._adam.param_groups[0]["lr"] = rate
            self._adam.step()
            for weight, momentum in zip(self._hidden, self._momenta, strict=True):
                if weight.grad is not None:
                    momentum.mul_(_MOMENTUM).add_(weight.grad)
                    update = _orthogonalised(weight.grad.add(momentum, alpha=_MOMENTUM).flatten(1))
                    size = 0.2 * max(update.shape) ** 0.5  # that of AdamW's usual update
                    weight.mul_(1 - rate * self._decay).sub_(
                        update.view(weight.shape), alpha=rate * size
                    )


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Push a matrix's singular values towards 1 by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.T if tall else x).contiguous()
