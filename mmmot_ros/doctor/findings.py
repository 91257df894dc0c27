"""What the doctor finds, and its report."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

OK, WARNING, ERROR = "ok", "warning", "error"


class Finding(NamedTuple):
    """One statement about the inputs. Errors stop tracking; warnings make it worse."""

    level: str
    subject: str
    text: str
    fix: str = ""


def report(findings: Iterable[Finding]) -> str:
    """Return the findings under their subjects, each with its fix."""
    sections: dict[str, list[str]] = {}
    for level, subject, text, fix in findings:
        lines = sections.setdefault(subject, [subject])
        lines.append(_line(f"  {level:<9}", text))
        if fix and level != OK:
            lines.append(_line(f"{'':<11}fix: ", fix))
    return "\n\n".join("\n".join(lines) for lines in sections.values())


def _line(opening: str, text: str) -> str:
    """Names come from the bag, so they must not reach the terminal as control codes."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.fill(
        printable,
        100,
        initial_indent=opening,
        subsequent_indent=" " * len(opening),
        break_long_words=False,
        break_on_hyphens=False,
    )
