"""Other projects' model formats, on networks of their exact shapes whose outputs are known."""

import numpy as np
import onnx
import pytest
import torch
import yaml

from mmmot_ros import Config, Frame, MmmotError, Pipeline
from mmmot_ros.detection.public.pillars import Grid, make_pillars
from mmmot_ros.detection.public.sweeps import Sweeps
from mmmot_ros.geometry.poses import planar_pose

HEIGHT = 2.0  # of the LiDAR


def frame_with(point, stamp=0.0):
    """A flat road, and one bright point 1 m above it."""
    road = np.random.default_rng(0).uniform((-20, -20, -HEIGHT), (20, 20, -HEIGHT), (3000, 3))
    points = np.vstack([road, [*point, 1 - HEIGHT]])
    return Frame(stamp, points, pose=np.eye(4), intensities=255.0 * (points[:, 2] > -1.5))


def test_pillars_hold_the_offsets_from_their_mean_and_centre():
    grid = Grid(np.array([0, 0, -1.0]), np.array([4, 2, 3.0]), np.array([1, 1, 4.0]))
    points = np.array(
        [[2.25, 1.5, 0], [0.5, 0.5, 9], [2.75, 1.5, 2], [-0.1, 0, 0], *[[0.5, 0.5, 0]] * 40]
    )
    capped, uncapped = make_pillars(points, grid, 10), make_pillars(points, grid, None)
    assert (capped.cells.tolist(), len(capped.rank), len(uncapped.rank)) == ([0, 6], 34, 43)
    assert capped.features[1].tolist() == [2.75, 1.5, 2, 0.25, 0, 1, 0.25, 0, 1]
    assert len(make_pillars(points, grid, 1).cells) == 1


def test_an_earlier_sweep_is_moved_with_the_vehicle_and_forgotten_after_a_jump():
    sweeps, first = Sweeps(2, np.eye(4)), frame_with((10, 3))
    sweeps.add(first)
    points, _ = sweeps.add(Frame(0.1, first.points, pose=planar_pose(2, 0, 0, 0)))
    assert points[-1] == pytest.approx([8, 3, 1, 1, 0.1], abs=1e-3)
    assert len(sweeps.add(first)[0]) == len(first.points)


def write_autoware(folder, channels=5):
    """The encoder passes on each pillar's top; the head sees a truck where that is high."""

    def save(name, text, **constants):
        model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 13]> ' + text)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(np.float32(v), k) for k, v in constants.items()
        )
        onnx.save(model, folder / name)

    top = np.zeros((9, 32))
    top[2, 0] = 1
    encoder = "g (float[P,32,9] input_features) => (float[P,1,32] pillar_features) {"
    save(
        "pts_voxel_encoder.onnx",
        encoder + "x = MatMul(input_features, w) pillar_features = ReduceMax<axes=[1]>(x) }",
        w=top,
    )
    biases = {
        "heatmap": [-9] * channels,
        "reg": [0.25, 0.75],
        "height": [1.4],
        "dim": np.log([2.5, 8, 3]),
        "rot": [np.sin(-2), np.cos(-2)],
        "vel": [3, -1],
    }
    constants = {f"w{name}": np.zeros((len(bias), 32, 1, 1)) for name, bias in biases.items()}
    constants["wheatmap"][1, 0] = 11
    outputs = ", ".join(f"float[1,{len(bias)},240,240] {name}" for name, bias in biases.items())
    body = " ".join(f"{name} = Conv(x, w{name}, b{name})" for name in biases)
    pooled = "x = MaxPool<kernel_shape=[2,2], strides=[2,2]>(spatial_features)"
    head = f"g (float[1,32,480,480] spatial_features) => ({outputs}) {{ {pooled} {body} }}"
    save(
        "pts_backbone_neck_head.onnx", head, **constants, **{f"b{k}": v for k, v in biases.items()}
    )
    model = {
        "class_names": ["CAR", "TRUCK", "BUS", "BICYCLE", "PEDESTRIAN"],
        "max_voxel_size": 40000,
        "point_cloud_range": [-76.8, -76.8, -4.0, 76.8, 76.8, 6.0],
        "voxel_size": [0.32, 0.32, 10.0],
        "downsample_factor": 2,
        "encoder_in_feature_size": 9,
        "has_twist": True,
    }
    (folder / "ml_package.param.yaml").write_text(
        yaml.safe_dump({"/**": {"ros__parameters": {"model_params": model}}})
    )
    return Config(detector="autoware", detector_model=folder, device="cpu")


def test_autowares_pair_is_decoded(tmp_path):
    pipeline = Pipeline(write_autoware(tmp_path))
    first, second = (pipeline.detect(frame_with((13, -6), stamp))[0] for stamp in (0.0, 0.1))
    assert (first.labels, first.velocities) == (["truck"], None)
    assert first.scores[0] == pytest.approx(1 / (1 + np.exp(-2)), abs=1e-3)
    assert first.boxes[0] == pytest.approx(
        [12.8 + 0.16, -6.4 + 0.48, 1.4 - HEIGHT, 8, 2.5, 3, 2 - np.pi / 2], abs=1e-3
    )
    assert second.velocities[0] == pytest.approx([3, -1], abs=1e-3)
    assert len(pipeline.detect(Frame(9.0, np.zeros((0, 3))))[0]) == 0


def test_an_autoware_folder_that_does_not_fit_is_named(tmp_path):
    config = write_autoware(tmp_path, channels=4)
    with pytest.raises(MmmotError, match="'heatmap' has the shape"):
        Pipeline(config)
    (tmp_path / "pts_voxel_encoder.onnx").write_text("cut short")
    with pytest.raises(MmmotError, match=r"cannot load .*pts_voxel_encoder"):
        Pipeline(config)
    with pytest.raises(MmmotError, match="needs detector_model"):
        Pipeline(Config(detector="autoware"))


def checkpoint(centres):
    """Return weights, by their published names and shapes, that carry intensity to channel 0."""
    state = {"global_step": torch.zeros(1)}

    def layer(name, norm, *shape, transposed=False, bias=False):
        weight = state[f"{name}.weight"] = torch.zeros(shape)
        width = shape[1 if transposed else 0]
        if bias:
            state[f"{name}.bias"] = torch.zeros(width)
        for part, value in (
            {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 0.999}.items()
            if norm
            else ()
        ):
            state[f"{norm}.{part}"] = torch.full([width], float(value))
        return weight

    for n, shape in enumerate([(32, 11), (64, 64)] if centres else [(64, 10)]):
        layer(f"vfe.pfn_layers.{n}.linear", f"vfe.pfn_layers.{n}.norm", *shape)[
            0, 0 if n else 3
        ] = 1 / 255 if centres and not n else 1
    for block, (inputs, width, depth) in enumerate([(64, 64, 4), (64, 128, 6), (128, 256, 6)]):
        for n in range(depth):
            name = f"backbone_2d.blocks.{block}"
            weight = layer(
                f"{name}.{1 + 3 * n}", f"{name}.{2 + 3 * n}", width, width if n else inputs, 3, 3
            )
            weight[0, 0, 1 : 2 if n else 3, 1 : 2 if n else 3] = block == 0
    shapes = (
        [(128, 64, 2, 2), (128, 128, 1, 1), (256, 128, 2, 2)]
        if centres
        else [(64, 128, 1, 1), (128, 128, 2, 2), (256, 128, 4, 4)]
    )
    for n, shape in enumerate(shapes):
        layer(
            f"backbone_2d.deblocks.{n}.0",
            f"backbone_2d.deblocks.{n}.1",
            *shape,
            transposed=bool(n) or not centres,
        )[0, 0] = 1
    if not centres:
        for name, width in (("conv_cls", 18), ("conv_box", 42), ("conv_dir_cls", 12)):
            layer(f"dense_head.{name}", "", width, 384, 1, 1, bias=True)
        return state
    layer("dense_head.shared_conv.0", "dense_head.shared_conv.1", 64, 384, 3, 3, bias=True)[
        0, 0, 1, 1
    ] = 1
    for head, classes in enumerate((1, 2, 2, 1, 2, 2)):
        for name, width in {
            "hm": classes,
            "center": 2,
            "center_z": 1,
            "dim": 3,
            "rot": 2,
            "vel": 2,
        }.items():
            name = f"dense_head.heads_list.{head}.{name}"
            layer(f"{name}.0.0", f"{name}.0.1", 64, 64, 3, 3, bias=True)[0, 0, 1, 1] = 1
            layer(f"{name}.1", "", width, 64, 3, 3, bias=True)
        state[f"dense_head.heads_list.{head}.hm.1.bias"] -= 9
    return state


def loaded(folder, state):
    torch.save({"model_state": state, "epoch": 80}, folder / "model.pth")
    return Pipeline(Config(detector="openpcdet", detector_model=folder, device="cpu"))


def test_pointpillars_is_decoded(tmp_path):
    state = checkpoint(centres=False)
    state["dense_head.conv_cls.bias"] -= 9
    state["dense_head.conv_cls.weight"][3 * 5 + 2, 0] = 11  # the turned anchor of cyclists
    state["dense_head.conv_box.bias"][35:] = torch.tensor([0.1, -0.2, -0.5, 0.2, 0, 0, 0.3])
    state["dense_head.conv_dir_cls.bias"][11] = 1
    found, _ = loaded(tmp_path, state).detect(frame_with((13, -6)))
    diagonal = np.hypot(1.76, 0.6)
    place = [
        40 * 69.12 / 215 + 0.1 * diagonal,
        105 * 79.36 / 247 - 39.68 - 0.2 * diagonal,
        -0.6 + 1.6 - HEIGHT,
    ]
    assert found.labels == ["cyclist"]
    assert found.boxes[0] == pytest.approx(
        [*place, 1.76 * np.exp(0.2), 0.6, 1.73, 1.87 - np.pi], abs=1e-3
    )


def test_centerpoint_is_decoded_from_its_sideways_frame(tmp_path):
    state, head = checkpoint(centres=True), "dense_head.heads_list.2"
    state[f"{head}.hm.1.weight"][1, 0, 1, 1] = 11
    outputs = {
        "center": [0.5, 0.25],
        "center_z": [0.1],
        "dim": np.log([10, 2.5, 3]),
        "rot": [0, 1],
        "vel": [0, 4],
    }
    state |= {
        f"{head}.{name}.1.bias": torch.tensor(values, dtype=torch.float32)
        for name, values in outputs.items()
    }
    pipeline = loaded(tmp_path, state)
    _, found = (pipeline.detect(frame_with((13, -6.1), stamp))[0] for stamp in (0.0, 0.1))
    assert found.labels == ["trailer"]
    assert found.boxes[0] == pytest.approx(
        [12.8 + 0.2, -5.6 - 0.4, 0.1 + 1.84 - HEIGHT, 10, 2.5, 3, 0], abs=1e-3
    )
    assert found.velocities[0] == pytest.approx([4, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("damage", "key"),
    [
        (lambda state: state.pop("backbone_2d.blocks.1.4.weight"), "backbone_2d.blocks.1.4.weight"),
        (lambda state: state.update({"roi_head.weight": torch.zeros(1)}), "roi_head.weight"),
        (
            lambda state: state.update({"dense_head.conv_cls.bias": torch.zeros(2)}),
            "dense_head.conv_cls.bias",
        ),
    ],
)
def test_a_checkpoint_is_loaded_strictly(tmp_path, damage, key):
    state = checkpoint(centres=False)
    damage(state)
    with pytest.raises(MmmotError, match=key):
        loaded(tmp_path, state)
