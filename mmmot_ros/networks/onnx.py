"""Write stages as ONNX files, and run such files in ONNX Runtime."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from mmmot_ros.arrays import Array
from mmmot_ros.errors import ModelError, optional_import
from mmmot_ros.networks.sessions import open_session
from mmmot_ros.networks.stages import Run, Stage

FORMAT_VERSION = "1"


def export_stage(stage: Stage, folder: Path) -> None:
    """Write NAME.onnx for a stage whose network is on the CPU in float32."""
    optional_import("onnxscript", "exporting")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    rows = torch.export.Dim.DYNAMIC
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about torch's own internals
        program: Any = torch.onnx.export(
            stage.network.eval(),
            tuple(torch.from_numpy(port.example) for port in stage.inputs),
            input_names=[port.name for port in stage.inputs],
            output_names=list(stage.outputs),
            dynamic_shapes=tuple({0: rows} if port.most else None for port in stage.inputs),
            dynamo=True,
            verbose=False,
        )
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(format_version=FORMAT_VERSION, digest=stage.digest)
    program.save(folder / f"{stage.name}.onnx", external_data=False)


def exported_digest(folder: Path, name: str) -> str:
    """Return the digest of the stage that an exported file holds."""
    session = open_session(folder / f"{name}.onnx", "cpu", 1, {})
    return str(session.get_modelmeta().custom_metadata_map.get("digest"))


def exported_run(stage: Stage, folder: Path, device: str, threads: int) -> Run:
    """Return a function that runs a stage's exported file."""
    path, sizes = folder / f"{stage.name}.onnx", stage.examples()

    def shapes(arrays: Sequence[Array]) -> str:
        return ",".join(
            f"{port.name}:{'x'.join(map(str, array.shape))}"
            for port, array in zip(stage.inputs, arrays, strict=True)
            if port.most
        )

    # Told the range of shapes, TensorRT builds one engine at the start instead of many on the way.
    tensorrt = {
        "trt_fp16_enable": True,
        "trt_profile_min_shapes": shapes(sizes[0]),
        "trt_profile_opt_shapes": shapes(sizes[len(sizes) // 2]),
        "trt_profile_max_shapes": shapes(sizes[-1]),
    }
    session = open_session(path, device, threads, tensorrt)
    notes = session.get_modelmeta().custom_metadata_map
    if (notes.get("format_version"), notes.get("digest")) != (FORMAT_VERSION, stage.digest):
        raise ModelError(
            f"{path} was exported from other weights or for another detection_range; "
            "run `mmmot export` with the present settings"
        )
    on_gpu = session.get_providers()[0] != "CPUExecutionProvider"

    def run(*arrays: Array) -> Sequence[Array]:
        inputs = zip(stage.inputs, stage.padded(arrays, doubling=on_gpu), strict=True)
        return list(session.run(None, {port.name: array for port, array in inputs}))

    return run
