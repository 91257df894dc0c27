"""Tell the user about each problem once, and count how often it comes back."""

import logging
import re
from collections import Counter
from collections.abc import Callable

from mmmot_ros.errors import InputError

NO_ODOMETRY = "no odometry"
_MAX_CAUSES, _MAX_TEXT = 8, 2000  # told for each kind; characters


class SetupError(InputError):
    """An input cannot be used until the user changes something."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.cause, self.fix = cause, fix


class Problems:
    """Problems with the input that tracking carries on through."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn = warn
        self._told: dict[str, set[str]] = {}
        self.counts: Counter[str] = Counter()
        #: The latest cause of each kind, with its fix if one is known.
        self.causes: dict[str, tuple[str, str]] = {}
        self.latest = ""
        #: Kinds that do no harm to the job at hand.
        self.ignored: set[str] = set()

    def report(self, kind: str, cause: object) -> None:
        """Count a problem. It is logged for each new cause, and the 10th, 100th... time."""
        if kind in self.ignored:
            return
        self.counts[kind] += 1
        count, text = self.counts[kind], str(cause)[-_MAX_TEXT:]
        self.latest = text
        self.causes[kind] = (
            (cause.cause, cause.fix) if isinstance(cause, SetupError) else (text, "")
        )
        told = self._told.setdefault(kind, set())
        wording = re.sub(r"[-+]?\d+", "", text)
        if wording not in told and len(told) < _MAX_CAUSES:
            told.add(wording)
            self._warn(f"{kind}: {text}")
        elif str(count).rstrip("0") == "1":
            self._warn(f"{kind}: {text} ({count} times so far)")


class LoggedProblems(logging.Handler):
    """Passes the pipeline's own warnings, such as of a frozen camera, on to `Problems`."""

    def __init__(self, problems: Problems) -> None:
        super().__init__(logging.WARNING)
        self._problems = problems
        logging.getLogger("mmmot_ros").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        """Report one warning."""
        self._problems.report("the pipeline warns", record.getMessage())

    def close(self) -> None:
        """Stop listening."""
        logging.getLogger("mmmot_ros").removeHandler(self)
        super().close()
