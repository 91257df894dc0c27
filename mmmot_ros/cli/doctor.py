"""`mmmot doctor`."""

import argparse
from pathlib import Path

from mmmot_ros.cli.shared import config_from
from mmmot_ros.config import Config
from mmmot_ros.datasets.bags import bag_messages
from mmmot_ros.datasets.storage import Bag
from mmmot_ros.doctor import checks, trial
from mmmot_ros.doctor.findings import ERROR, WARNING, report
from mmmot_ros.doctor.prescription import parameter_file
from mmmot_ros.doctor.visit import Visit
from mmmot_ros.errors import MmmotError
from mmmot_ros.files import staging
from mmmot_ros.messages.headers import SECOND
from mmmot_ros.messages.problems import LoggedProblems, Problems

_BAG_SECONDS, _LIVE_SECONDS = 20, 5
_PARAMETERS = "doctor.yaml"


def run(options: argparse.Namespace) -> None:
    """Print the findings, and write the pictures and a parameter file."""
    config = config_from(options)
    problems = Problems(lambda _: None)
    if options.bag:
        visit = _visit_bag(options.bag, config, problems, options.seconds or _BAG_SECONDS)
    else:
        visit = _visit_graph(config, problems, options.seconds or _LIVE_SECONDS)
    logged = LoggedProblems(problems)
    try:
        device = list(trial.device(visit))
    finally:
        logged.close()
    with staging(options.out) as folder:
        findings = [
            *checks.topics(visit),
            *checks.clocks(visit),
            *checks.transforms(visit),
            *checks.mounting(visit),
            *trial.cameras(visit, folder),
            *checks.frames(visit),
            *device,
        ]
        (folder / _PARAMETERS).write_text(parameter_file(visit), "utf-8")
        written = ", ".join(sorted(file.name for file in folder.iterdir()))
    levels = [finding.level for finding in findings]
    print(f"{report(findings)}\n\nwrote {written} to {options.out}")
    if ERROR in levels:
        raise MmmotError(f"tracking would not work: {findings[levels.index(ERROR)].text}")
    print(f"tracking would work; warnings: {levels.count(WARNING)}")


def _visit_bag(path: Path, config: Config, problems: Problems, seconds: float) -> Visit:
    bag = Bag(path, problems)
    visit = Visit(bag.types, config, problems)
    end = bag.start / SECOND + seconds
    topics = visit.inputs.topics if visit.inputs else set()
    static = {channel.topic for channel, _, _ in bag.static}
    for topic, message, arrival in bag_messages(bag, topics, problems):
        if arrival > end and topic not in static and visit.assembler.received:
            return visit
        visit.add(topic, message, arrival)
    visit.catch_up()
    return visit


def _visit_graph(config: Config, problems: Problems, seconds: float) -> Visit:
    try:
        from mmmot_ros.nodes.listener import visit_graph
    except ImportError as error:
        raise MmmotError(f"name a bag, or source ROS 2 to look at its graph ({error})") from error
    return visit_graph(config, problems, seconds)
