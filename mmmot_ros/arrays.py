"""The array type and the Numba options that the whole package shares."""

import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np

Array: TypeAlias = np.ndarray
#: One row of a structured array.
Record: TypeAlias = Any

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function, **options: Any) -> _Function:
    """Compile a function on first use, and keep the machine code for the next start."""
    options["no_cfunc_wrapper"] = True  # none is called from C, and wrappers take long to compile
    jit = functools.partial(numba.njit, nogil=True, error_model="numpy", **options)
    return cast(_Function, cached(jit, function))


def cached(jit: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply one of Numba's decorators, with our folder for the machine code."""
    config: Any = numba.config
    chosen = config.CACHE_DIR
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    config.CACHE_DIR = os.path.join(chosen or home, "mmmot_ros", _digest())
    try:
        return jit(function, cache=True)
    except RuntimeError:  # there is no folder to write to
        return jit(function)
    finally:
        config.CACHE_DIR = chosen


def compiled_loosely(function: _Function) -> _Function:
    """Do the same for a function whose sums may be taken in any order, and thus as vectors."""
    return compiled(function, fastmath={"reassoc", "contract"})


@functools.cache
def _digest() -> str:
    """Name the sources that compiled code may contain: its own, and those that they import.

    Numba watches only a function's own file, so after an upgrade it would go on using old copies
    of the functions and layouts that this one uses. Nor can one NumPy read what another has stored.
    """
    root = Path(__file__).parent
    modules = {
        ".".join(file.relative_to(root).with_suffix("").parts): file.read_bytes()
        for file in root.rglob("*.py")
    }
    own = {name for name, source in modules.items() if re.search(b"@(compiled|inlined)", source)}
    imported = re.findall(
        r"from mmmot_ros\.(\S+)", b"".join(map(modules.__getitem__, own)).decode()
    )
    sources = [modules[name] for name in sorted(own.union(imported) & modules.keys())]
    return hashlib.sha256(b"".join([np.__version__.encode(), *sources])).hexdigest()[:16]
