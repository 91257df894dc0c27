"""The training loop of the small networks."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from tqdm import trange


def descend(
    name: str,
    whole: nn.Module,
    trained: Iterable[nn.Module],
    loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    decay: float = 0.01,
) -> float:
    """Train some parts of a network by AdamW, with the rest frozen. Returns the recent loss."""
    whole.eval().requires_grad_(False)
    group = nn.ModuleList(trained).train().requires_grad_(True)
    mean = 0.0
    optimiser = torch.optim.AdamW(group.parameters(), weight_decay=decay, foreach=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps + 20, pct_start=0.1)
    for step in trange(steps, desc=name, unit="step", mininterval=5):
        value = loss()
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
        mean += (value.item() - mean) / min(step + 1, 50)
    whole.eval()
    return round(mean, 3)
