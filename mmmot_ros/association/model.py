"""Association model files: the shared backbone, and whichever cues were trained on it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn

from mmmot_ros.association.appearance import Appearance
from mmmot_ros.association.attention import DualAttention
from mmmot_ros.association.siamese import Proposals
from mmmot_ros.association.transformer import GraphTransformer
from mmmot_ros.association.trees import Trees
from mmmot_ros.errors import ModelError
from mmmot_ros.networks.weights import fill_strictly, read_weights, save_weights

METHODS = ("switcher", "transmot", "dman")
#: Numbers that describe a pair: each cue's own, then the space and the crop's quality.
INPUTS = {"switcher": 13, "transmot": 8, "dman": 6}
#: Version 1 had no `scales`, and DMAN's temporal network heard the spatial one alone.
_VERSION = "2"


class Networks(nn.Module):
    """Every network of the three cues."""

    def __init__(self) -> None:
        super().__init__()
        self.appearance, self.proposals = Appearance(), Proposals()
        self.transformer, self.attention = GraphTransformer(), DualAttention()


@dataclass
class AssociationModel:
    """What an association model file holds. A cue is trained if it has its trees."""

    networks: Networks = field(default_factory=Networks)
    trees: dict[str, Trees] = field(default_factory=dict)
    #: By cue, the parts that it was trained without.
    without: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: By cue, the slope and offset that turn its likeness into log odds. A cue without them knows
    #: only the learned part of an embedding, and finds no lost identity again.
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Write the model."""
        holder = nn.ModuleDict({"networks": self.networks})
        for method, trees in self.trees.items():
            for name, array in zip(Trees._fields, trees, strict=True):  # flat, so at full precision
                holder.register_buffer(f"{method}_{name}", torch.from_numpy(array.ravel()))
        for method, scale in self.scales.items():
            holder.register_buffer(f"{method}_scale", torch.tensor(scale))
        notes = {f"{method}_without": ",".join(self.without[method]) for method in self.trees}
        save_weights(holder, "association", path, notes | {"association_version": _VERSION})

    @classmethod
    def load(cls, name: str | Path) -> "AssociationModel":
        """Read a model."""
        path, _, notes, tensors = read_weights("association", name)
        model = cls()
        complaint = f"{path} does not fit the association"
        version = notes.get("association_version", "1")
        if version == "1":
            name, temporal = "networks.attention.temporal", model.networks.attention.temporal
            tensors[f"{name}.cosine.weight"] = torch.zeros_like(temporal.cosine.weight)
            tensors[f"{name}.gain"] = torch.ones(())
        elif version != _VERSION:
            raise ModelError(
                f"{path} has version {version}, but this release reads 1 to {_VERSION}"
            )
        for method in (own for own in METHODS if f"{own}_without" in notes):
            try:
                columns, thresholds, leaves = (
                    tensors.pop(f"{method}_{own}").numpy() for own in Trees._fields
                )
                count = len(leaves) - len(columns)
                arrays = columns.astype(np.int64), thresholds.astype("f4"), leaves.astype("f4")
                trees = Trees(*(array.reshape(count, -1) for array in arrays))
                # Compiled code reads these without checking.
                if (
                    thresholds.shape != columns.shape
                    or not 0 <= columns.min() <= columns.max() < INPUTS[method]
                ):
                    raise ValueError("they ask for numbers that do not exist")
                if f"{method}_scale" in tensors:
                    slope, offset = tensors.pop(f"{method}_scale").ravel().tolist()
                    model.scales[method] = slope, offset
            except (KeyError, ValueError) as error:
                raise ModelError(f"{complaint}: the trees of {method}: {error}") from error
            model.trees[method] = trees
            model.without[method] = tuple(filter(None, notes[f"{method}_without"].split(",")))
        fill_strictly(nn.ModuleDict({"networks": model.networks}), tensors, complaint)
        return model
