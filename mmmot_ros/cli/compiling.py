"""Tell the user why a first run is slow."""

import sys

from numba.core import event


class CompilingNotice(event.Listener):
    """Speaks when Numba first finds no stored machine code."""

    def __init__(self) -> None:
        self._said = False

    def on_start(self, _: event.Event) -> None:
        """Say it once."""
        if not self._said:
            self._said = True
            print("compiling for this machine, once; that can take a minute", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        """Stay silent."""


def announce_compiling() -> None:
    """Listen from now on."""
    event.register("numba:compile", CompilingNotice())
