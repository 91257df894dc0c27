"""AMOTA, through nuscenes-devkit."""

import contextlib
import importlib
import io
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mmmot_ros.datasets.nuscenes.submissions import read_submission
from mmmot_ros.datasets.nuscenes.tables import choose_tables, read_table
from mmmot_ros.errors import InputError, MmmotError
from mmmot_ros.evaluation.metrics import Scores

_SPLITS = {"mini": ("mini_val", "mini_train"), "trainval": ("val", "train"), "test": ("test",)}
_COLUMNS = {
    "AMOTA": ("amota", 100),
    "AMOTP": ("amotp", 1),
    "MOTA": ("mota", 100),
    "switches": ("ids", 1),
    "false": ("fp", 1),
    "missed": ("fn", 1),
}


def score_nuscenes(folders: Sequence[Path], results: Path) -> dict[str, dict[str, Scores]]:
    """Score a results.json that covers one of the official splits."""
    try:
        evaluate, config, splits = (
            importlib.import_module(f"nuscenes.{name}")
            for name in ("eval.tracking.evaluate", "eval.common.config", "utils.splits")
        )
    except ImportError as error:
        raise MmmotError(
            f"AMOTA needs nuscenes-devkit; docs/own-detector.md says how to install it ({error})"
        ) from error
    file = results / "results.json" if results.is_dir() else results
    tokens = set(read_submission(file)["results"])
    folder = choose_tables(folders, tokens).absolute()
    scenes, samples = read_table(folder, "scene"), read_table(folder, "sample")
    candidates = _SPLITS.get(folder.name.rpartition("-")[2], ())
    for split in candidates:
        names = set(splits.create_splits_scenes()[split])
        if tokens == {
            token
            for token, sample in samples.items()
            if scenes[sample["scene_token"]]["name"] in names
        }:
            break
    else:
        raise InputError(
            f"{file} must cover exactly one split of {folder.name}: {list(candidates)}"
        )
    try:
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
            scorer = evaluate.TrackingEval(
                config.config_factory("tracking_nips_2019"),
                str(file),
                split,
                scratch,
                folder.name,
                str(folder.parent),
                verbose=False,
            )
            summary = scorer.evaluate()[0].serialize()
    except (AssertionError, KeyError) as error:
        raise InputError(f"nuscenes-devkit refuses {file}: {error}") from error
    by_label = summary["label_metrics"]
    rows = {
        label: {key: values[label] for key, values in by_label.items()}
        for label, value in by_label["amota"].items()
        if not math.isnan(value)
    }
    return {
        f"nuScenes {split}": {
            label: {
                name: round(factor * float(row[key]), 3) for name, (key, factor) in _COLUMNS.items()
            }
            for label, row in (rows | {"all": summary}).items()
        }
    }
