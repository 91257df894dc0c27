"""Settings and profiles."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from support.scenes import assert_same, run, traffic

from mmmot_ros import Config, MmmotError, Tracker
from mmmot_ros.tracking.profile import Profile


def test_text_becomes_typed_values():
    config = Config().updated(
        {
            "gate": "9",
            "turning": "False",
            "queue_size": "7",
            "points": "[/a, /b]",
            "profile": Path("p"),
        }
    )
    assert (config.gate, config.turning, config.queue_size, config.points, config.profile) == (
        9.0,
        False,
        7,
        ("/a", "/b"),
        "p",
    )


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("outputframe", "map", "unknown setting 'outputframe'; did you mean 'output_frame'"),
        ("device", "gpu", "one of auto, cpu, cuda"),
        ("gate", "wide", "gate must be a number"),
        ("gate", "nan", "between 1 and 30"),
        ("queue_size", 2.5, "whole number"),
        ("turning", 3, "true or false"),
        ("points", 4, "list of names"),
        ("output_frame", None, "must be text"),
    ],
)
def test_bad_settings_are_named(name, value, cause):
    with pytest.raises(MmmotError, match=cause):
        Config().updated({name: value})


@pytest.mark.parametrize(
    "text",
    [
        "gate: 8\n",
        "\ufeffgate: 8.0\r\n\r\n",
        "/**:\n  ros__parameters:\n    gate: 8\n    use_sim_time: true\n",
        "/robot/mmmot:\n  ros__parameters: {gate: 8}\nplanner:\n  ros__parameters: {speed: 3}\n",
        "robot:\n  mmmot:\n    ros__parameters: {gate: 8}\n",
    ],
)
def test_plain_and_ros_files_are_read(tmp_path, text):
    (tmp_path / "c.yaml").write_bytes(text.encode())
    assert Config.load(tmp_path / "c.yaml") == Config(gate=8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("gate: [", "not valid YAML"), ("- 1", "name: value"), ("gait: 3", "did you mean 'gate'")],
)
def test_bad_files_are_named(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(MmmotError, match=f"c.yaml.*{cause}"):
        Config.load(tmp_path / "c.yaml")


def test_a_saved_profile_tracks_alike(tmp_path):
    Profile.load().save(tmp_path / "p.yaml")
    assert_same(run(traffic(0)), run(traffic(0), Config(profile=tmp_path / "p.yaml")), tolerance=0)


def test_a_profile_of_format_1_still_opens():
    profile = Profile.load(Path(__file__).parent / "stored/profile_1.yaml")
    detections, stamp = traffic(0)[0]
    tracks = Tracker(Config(min_existence=0), profile).update(detections, stamp)
    scores = np.sort(detections.scores)[::-1]
    np.testing.assert_allclose(
        tracks.scores, scores**2 / (scores**2 + (1 - scores) ** 2)
    )  # it doubles logits


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda p: p.update(format_version=99), "format version 99"),
        (lambda p: p.pop("format_version"), "not a profile"),
        (lambda p: p["classes"].pop("unknown"), "no 'unknown' entry"),
        (lambda p: p["classes"]["car"].update(error=[1]), "car.error must hold 9"),
        (lambda p: p["classes"]["car"].update(spread=[0, 1]), "car.spread must be above 0"),
        (lambda p: p["existence"]["inputs"].append("luck"), "no input 'luck'"),
    ],
)
def test_a_damaged_profile_is_refused_by_name(tmp_path, damage, cause):
    path = tmp_path / "p.yaml"
    Profile.load().save(path)
    content = yaml.safe_load(path.read_text())
    damage(content)
    path.write_text(yaml.safe_dump(content))
    with pytest.raises(MmmotError, match=cause):
        Tracker(Config(profile=path))
