"""Find a published model on disk or on the Hugging Face hub."""

from pathlib import Path

from mmmot_ros.errors import ConfigError, ModelError, optional_import


def locate_model(name: str) -> Path:
    """Return the file or folder for a path, or for `hf:OWNER/REPOSITORY/PATH[@REVISION]`."""
    if not name:
        raise ConfigError("this detector needs detector_model: a path, or hf:OWNER/REPOSITORY/PATH")
    if not name.startswith("hf:"):
        if not Path(name).exists():
            raise ModelError(f"the detector model {name} does not exist")
        return Path(name)
    hub = optional_import("huggingface_hub", "a model from the hub")
    place, _, revision = name.removeprefix("hf:").partition("@")
    parts = place.strip("/").split("/")
    repository, inner = "/".join(parts[:2]), "/".join(parts[2:])
    try:
        wanted = [inner, f"{inner}/*"] if inner else None
        return Path(
            hub.snapshot_download(repository, revision=revision or None, allow_patterns=wanted),
            inner,
        )
    except Exception as error:  # the hub's client raises many kinds
        raise ModelError(f"cannot download {name}: {error}") from error
