"""Open an ONNX file in ONNX Runtime, on the device that the settings name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmmot_ros.errors import ConfigError, ModelError, optional_import

_CPU, _CUDA, _TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt"))
_PROVIDERS = {"cpu": (), "auto": (_CUDA,), "cuda": (_CUDA,), "tensorrt": (_TENSORRT, _CUDA)}


def open_session(path: Path, device: str, threads: int, tensorrt: Mapping[str, Any]) -> Any:
    """Return a session. `tensorrt` holds that provider's options."""
    runtime = optional_import("onnxruntime", f"running {path.name}")
    wanted = _PROVIDERS[device]
    providers = [name for name in (*wanted, _CPU) if name in runtime.get_available_providers()]
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    # Sessions take turns, so the threads of one must not spin while another works.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = runtime.InferenceSession(
            str(path),
            options,
            providers,
            [dict(tensorrt) if name == _TENSORRT else {} for name in providers],
        )
    except Exception as error:  # ONNX Runtime's errors share no base
        raise ModelError(f"cannot load {path}: {error}") from error
    if device in ("cuda", "tensorrt") and wanted[0] not in session.get_providers():
        raise ConfigError(
            f"device is {device}, but ONNX Runtime cannot use it; install onnxruntime-gpu"
        )
    return session
