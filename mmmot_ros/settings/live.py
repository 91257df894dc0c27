"""Which settings may change while a node tracks."""

from dataclasses import fields

from mmmot_ros.settings.tracking import TrackingSettings

#: The tracker's numbers and switches. Its other settings choose files and networks.
LIVE = frozenset(
    [setting.name for setting in fields(TrackingSettings) if not isinstance(setting.default, str)]
    + ["matching", "queue_size", "input_timeout", "predict_to_now"]
) - {"camera_motion"}
