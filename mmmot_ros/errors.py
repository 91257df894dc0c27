"""The errors that users are meant to read. Each names its cause in one line."""

import importlib
import sys
from typing import Any


class MmmotError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(MmmotError, ValueError):
    """A file, a message or an argument cannot be used."""


class ConfigError(MmmotError, ValueError):
    """A setting is unknown, or its value cannot be used."""


class ModelError(MmmotError):
    """A model file or a profile cannot be loaded."""


def missing_library(error: ModuleNotFoundError) -> str:
    """Say what to do about a library that the package needs."""
    name = str(error.name).partition(".")[0]
    return (
        f"{name} is not installed for {sys.executable}, which runs this program. Install it "
        "with that Python's pip. If it lives in a virtual environment, activate that, remove "
        "build/ and install/, and build again with `python -m colcon build`"
    )


def optional_import(name: str, purpose: str) -> Any:
    """Import a library that only some features need, or say how to get it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        advice = "install it, as the [all] extra of this package does if your Python has a build"
        raise MmmotError(f"{purpose} needs {name.partition('.')[0]}: {advice} ({error})") from error
