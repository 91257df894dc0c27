"""Tell the user about each problem once, and count how often it comes back."""

from collections import Counter
from collections.abc import Callable


class Problems:
    """Problems with the input that tracking carries on through."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn = warn
        self.counts: Counter[str] = Counter()
        self.latest = ""

    def report(self, kind: str, cause: object) -> None:
        """Count a problem. It is logged the 1st, 10th, 100th... time that its kind occurs."""
        self.counts[kind] += 1
        count, self.latest = self.counts[kind], str(cause)
        if str(count).rstrip("0") == "1":
            self._warn(f"{kind}: {cause}" + (f" ({count} times so far)" if count > 1 else ""))
