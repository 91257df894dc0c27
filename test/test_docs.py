"""The manual stays true."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mmmot_ros import Config
from mmmot_ros.cli.main import make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "mmmot_ros/models/README.md"]


def test_the_settings_page_matches_the_declarations():
    page = subprocess.check_output([sys.executable, ROOT / "tools/settings_page.py"], text=True)
    assert (ROOT / "docs/settings.md").read_text() == page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page):
    text, names = page.read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not section or section in anchors(target), f"{file}#{section}"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_every_command_in_the_manual_has_known_options_and_settings():
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", "").replace("$cue", "dman")
    commands = re.findall(r"^ *(?:\.venv/bin/)?mmmot (.*)", text, re.MULTILINE)
    assert len(commands) > 30
    for command in commands:
        options = make_parser().parse_args(shlex.split(command, comments=True))
        Config().updated(dict(own.split("=", 1) for own in options.set))
