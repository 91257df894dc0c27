"""How a setting is declared."""

from dataclasses import field
from typing import Any


def setting(
    default: Any,
    text: str,
    unit: str = "",
    limits: tuple[float, ...] = (),
    choices: tuple[str, ...] = (),
) -> Any:
    """Return a field with its meaning, its unit and the values that it may take."""
    return field(
        default=default, metadata={"text": text, "unit": unit, "limits": limits, "choices": choices}
    )
