"""The settings as one checked object, from keywords, text or a file."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, fields, replace
from pathlib import Path
from typing import Any

import yaml

from mmmot_ros.errors import ConfigError
from mmmot_ros.settings.inputs import InputSettings
from mmmot_ros.settings.perception import PerceptionSettings
from mmmot_ros.settings.tracking import TrackingSettings


@dataclass(frozen=True)
class Config(TrackingSettings, PerceptionSettings, InputSettings):
    """The settings of the tracker, the pipeline and the node. Values are checked on creation."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))

    def updated(self, values: Mapping[str, Any]) -> "Config":
        """Return a copy with other values, which may be given as text."""
        names = [setting.name for setting in fields(self)]
        for name in values:
            if name not in names:
                raise ConfigError(f"unknown setting {name!r}{suggestion(str(name), names)}")
        return replace(self, **values)

    @classmethod
    def load(cls, path: str | Path) -> "Config":
        """Read a YAML file: plain `name: value` lines, or a ROS parameter file."""
        try:
            values = yaml.safe_load(Path(path).read_bytes()) or {}
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}") from error
        except yaml.YAMLError as error:
            raise ConfigError(
                f"{path} is not valid YAML: {' '.join(str(error).split())}"
            ) from error
        if not isinstance(values, dict):
            raise ConfigError(f"{path} must hold `name: value` lines")
        try:
            return cls().updated(_ros_parameters(values) or values)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from error


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" with the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.5)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def _ros_parameters(values: dict[Any, Any]) -> dict[str, Any]:
    """Collect the sections of a ROS parameter file that apply to any node or to ours."""
    found: dict[str, Any] = {}
    for node, section in values.items():
        if not isinstance(section, dict):
            continue
        if "ros__parameters" not in section:  # a namespace
            found |= _ros_parameters(section)
        elif str(node).rsplit("/", 1)[-1] in ("**", "*", "mmmot"):
            found |= (
                section["ros__parameters"] if isinstance(section["ros__parameters"], dict) else {}
            )
    found.pop("use_sim_time", None)
    return found


def _checked(setting: "Field[Any]", value: Any) -> Any:
    kind, about = type(setting.default), setting.metadata
    try:
        value = _converted(kind, value)
    except (TypeError, ValueError, KeyError, OverflowError):
        wanted = {
            tuple: "a list of names",
            bool: "true or false",
            int: "a whole number",
            float: "a number",
        }
        raise ConfigError(
            f"{setting.name} must be {wanted.get(kind, 'text')}, not {value!r}"
        ) from None
    if about["choices"] and value not in about["choices"]:
        raise ConfigError(
            f"{setting.name} must be one of {', '.join(about['choices'])}, not {value!r}"
        )
    if about["limits"] and not about["limits"][0] <= value <= about["limits"][1]:
        low, high = about["limits"]
        raise ConfigError(f"{setting.name} must be between {low} and {high}, not {value}")
    return value


def _converted(kind: type, value: Any) -> Any:
    if kind is tuple:
        names = value.strip("[]").split(",") if isinstance(value, str) else value
        return tuple(filter(None, (str.strip(name, " '\"") for name in names)))
    if kind is str:
        return str(value) if isinstance(value, Path) else str.strip(value)
    if kind is bool:
        return {"true": True, "false": False}[str(value).lower()]
    return kind(str(value))
