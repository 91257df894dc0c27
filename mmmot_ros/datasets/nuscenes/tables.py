"""nuScenes' JSON tables, and the poses and boxes in their records."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.errors import InputError
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import pose_from


def nuscenes_tables(path: Path) -> list[Path]:
    """Return the folders of tables in a nuScenes root, or `path` itself if it is one."""
    return [
        file.parent
        for file in sorted([*path.glob("sample.json"), *path.glob("v1.0-*/sample.json")])
    ]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what a malformed JSON file causes into an error that names it."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    except KeyError as error:
        raise InputError(f"{path} lacks the entry {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"{path} is not in nuScenes' format: {error}") from error


def read_table(folder: Path, name: str) -> dict[str, dict[str, Any]]:
    """Return a table's records by token."""
    with reading(folder / f"{name}.json"):
        return {
            record["token"]: record for record in json.loads((folder / f"{name}.json").read_bytes())
        }


def choose_tables(folders: Sequence[Path], tokens: Iterable[str]) -> Path:
    """Return the smallest version that holds all these samples."""
    wanted = set(tokens)
    sizes = {
        folder: len(samples)
        for folder in folders
        if wanted <= set(samples := read_table(folder, "sample"))
    }
    if not sizes:
        raise InputError(
            f"the results name samples that are not in {' or '.join(map(str, folders))}"
        )
    return min(sizes, key=sizes.__getitem__)


def pose_of(record: Mapping[str, Any]) -> Array:
    """Return a record's pose. Its quaternion begins with w."""
    return pose_from(
        np.array(record["translation"], float), np.roll(np.array(record["rotation"], float), -1)
    )


def boxes_of(records: Sequence[Mapping[str, Any]], to_lidar: Array) -> Array:
    """Return the boxes of records, which lie in the world and give their width first."""
    values = np.array(
        [[*r["translation"], *r["size"], *r["rotation"]] for r in records], float
    ).reshape(len(records), 10)
    w, x, y, z = values[:, 6:].T
    yaws = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return transform_boxes(to_lidar, np.column_stack([values[:, [0, 1, 2, 4, 3, 5]], yaws]))
