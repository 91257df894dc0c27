"""Let an interrupted training go on exactly where it stopped."""

import pickle
from pathlib import Path

import torch
from torch import nn

from mmmot_ros.errors import ModelError
from mmmot_ros.files import replacing
from mmmot_ros.training.detector.optimiser import Optimiser


class Checkpoint:
    """The state of one run, in a file beside its output. `run` tells it from other runs."""

    def __init__(
        self,
        out: Path,
        run: str,
        network: nn.Module,
        optimiser: Optimiser,
    ) -> None:
        self.path = out.with_name(f"{out.name}.checkpoint")
        self._run, self._network, self._optimiser = run, network, optimiser

    def save(self) -> None:
        """Write the present state."""
        state = {
            "run": self._run,
            "network": self._network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
        }
        with replacing(self.path) as partial:
            torch.save(state, partial)

    def restore(self) -> None:
        """Go back to the saved state, if there is one."""
        if not self.path.exists():
            return
        advice = "delete it to start afresh, or choose another --out"
        try:
            state = torch.load(self.path, "cpu", weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise ModelError(f"{self.path} is damaged; {advice}") from error
        if state.get("run") != self._run:
            raise ModelError(f"{self.path} belongs to another run ({state.get('run')}); {advice}")
        self._network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
