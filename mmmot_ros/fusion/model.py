"""Fusion model files, of this release and of earlier ones."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from mmmot_ros.config import Config
from mmmot_ros.errors import ModelError
from mmmot_ros.fusion.images import ImageNetwork
from mmmot_ros.fusion.network import FusionHeads, Sizes
from mmmot_ros.fusion.regions import VIEW_FEATURES
from mmmot_ros.networks.onnx import exported_digest
from mmmot_ros.networks.weights import earlier_model, fill_strictly, read_weights, save_weights

_RENAMED = {
    "lidar.": "fuser.lidar.",
    "camera.0.": "fuser.image.0.",
    "camera.1.1.": "fuser.image.2.",
    "camera.1.3.": "fuser.camera.",
    "compare.3.": "compare.5.",
    "judge.3.": "judge.5.",
}


@dataclass
class FusionModel:
    """What a fusion model file holds."""

    images: ImageNetwork
    heads: FusionHeads
    detector: str  # the digest of the detector whose features it reads
    whole_images: bool  # see `Describer`
    camera_alone: bool = True  # whether it has learned boxes that have no such features
    digest: str = ""

    def _networks(self) -> nn.Module:
        return nn.ModuleDict({"images": self.images, "heads": self.heads})

    def save(self, path: Path, notes: dict[str, str]) -> None:
        """Write the model."""
        own = {
            "detector": self.detector,
            "roi_align": "features" if self.whole_images else "pixels",
        }
        save_weights(self._networks(), "fusion", path, notes | own)

    @classmethod
    def load(cls, name: str | Path) -> "FusionModel":
        """Read a model, whose widths follow from its tensors."""
        path, version, notes, tensors = read_weights("fusion", name)
        try:
            tensors = _from_version_1(tensors) if version == 1 else tensors
            fused, bev = tensors["heads.fuser.lidar.2.weight"].shape
            hidden, channels = tensors["heads.compare.3.weight"].shape
            sizes = Sizes(bev, fused, len(tensors["heads.fuser.image.2.bias"]), channels, hidden)
        except (KeyError, ValueError) as error:
            raise ModelError(f"{path} does not fit the fusion: {error}") from error
        model = cls(
            ImageNetwork(),
            FusionHeads(sizes).eval(),
            notes.get("detector", ""),
            notes.get("roi_align") == "features",
            version > 1,
            notes["digest"],
        )
        fill_strictly(model._networks(), tensors, f"{path} does not fit the fusion")
        return model

    @classmethod
    def of(cls, config: Config) -> "FusionModel":
        """Read the model that the settings ask for.

        An export holds the image network of its release, so it gets that release's heads.
        """
        model = cls.load(config.fusion_model)
        if config.onnx and not config.fusion_model:
            digest = exported_digest(Path(config.onnx), "images")
            if file := earlier_model("heads", digest):
                heads = read_weights("heads", file)
                fill_strictly(model.heads, heads.tensors, f"{file} does not fit the fusion")
                model.digest, model.detector = digest, heads.notes["detector"]
        return model


def _from_version_1(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """Add the layers that version 1 lacked, such that they change nothing."""
    tensors = dict(stored)
    for old, new in _RENAMED.items():
        for name in [name for name in stored if name.startswith(f"heads.{old}")]:
            tensors[name.replace(old, new)] = tensors.pop(name)
    channels, paired = tensors["heads.compare.1.weight"].shape
    added = {
        "fuser.blank": torch.zeros(paired // 2),
        "fuser.view.weight": torch.zeros(channels, VIEW_FEATURES),
        "weigh.1.weight": torch.zeros(channels, paired),
        "weigh.1.bias": torch.zeros(channels),
        "weigh.5.weight": torch.zeros(2, channels),
        "weigh.5.bias": torch.full((2,), -30.0),  # alpha was 2 and beta 0
    }
    for head in ("compare", "weigh", "judge"):
        added |= {f"{head}.3.weight": torch.eye(channels), f"{head}.3.bias": torch.zeros(channels)}
    return tensors | {f"heads.{name}": tensor for name, tensor in added.items()}
