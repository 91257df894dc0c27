"""Print docs/settings.md from the declarations of settings and topics."""

from dataclasses import fields

from mmmot_ros import Config
from mmmot_ros.messages.outputs.published import PUBLISHED
from mmmot_ros.settings.live import LIVE

HEAD = """# Settings and topics

## Settings

Each setting has one name everywhere:

| Where | How |
| --- | --- |
| Command line | `--set gate=9`, or `--config FILE` |
| Launch | `config:=FILE`; the commonest are [arguments](your-robot.md#launch-arguments) |
| Node | `--ros-args -p gate:=9` |
| Python | `Config(gate=9)`, or `Config.load(FILE)` |

A file holds plain `name: value` lines, or is a ROS parameter file for `/**` or `mmmot`.
Those marked live can be changed while the node runs, as in `ros2 param set /mmmot gate 9`.
`tools/settings_page.py` writes this page.

| Name | Default | Values | Live | Meaning |
| --- | --- | --- | --- | --- |"""

TOPICS = """
## Topics

`tracker_node` publishes these, and `detector_node` only `~/detections`. Both also publish
[`/diagnostics`](your-robot.md#diagnostics).

| Name | Type | Holds |
| --- | --- | --- |"""


def main() -> None:
    """Print the page."""
    print(HEAD)
    for setting in fields(Config):
        about, default = setting.metadata, setting.default
        shown = "" if default in ("", ()) else f"`{str(default).lower()}`"
        values = ", ".join(f"`{choice}`" for choice in about["choices"])
        if about["limits"]:
            values = f"{about['limits'][0]} to {about['limits'][1]} {about['unit']}".strip()
        live = "yes" if setting.name in LIVE else ""
        print(f"| `{setting.name}` | {shown} | {values} | {live} | {about['text']} |")
    print(TOPICS)
    for name, (kind, text) in PUBLISHED.items():
        print(f"| `~/{name}` | `{kind.replace('/msg/', '/')}` | {text} |")


if __name__ == "__main__":
    main()
