"""A small KITTI tracking folder of invented objects, with a noisy detector's files."""

import numpy as np

CALIBRATION = """P2: 700 0 610 40 0 700 175 0 0 0 1 0
R0_rect: 1 0 0 0 1 0 0 0 1
Tr_velo_to_cam: 0 -1 0 0 0 0 -1 -0.08 1 0 0 -0.27
Tr_imu_to_velo: 1 0 0 -0.8 0 1 0 0.3 0 0 1 -0.8
"""
FRAMES = 60


def objects(frame):
    """Yield identity, and KITTI's h, w, l, x, y, z and ry. The camera drives 0.5 m a frame."""
    for identity, (x, start, step) in enumerate(
        [(-4, 45, 0.0), (0, 15, 0.6), (4, 50, 0.0), (7, 25, 0.4)]
    ):
        yield identity, np.array([1.5, 1.7, 4.2, x, 1.65, start + (step - 0.5) * frame, -np.pi / 2])


def rectangle(values):
    height, width, length, x, y, z, _ = values
    corners = np.array(
        [
            (x + a * width / 2, y - b * height, z + c * length / 2)
            for a in (-1, 1)
            for b in (0, 1)
            for c in (-1, 1)
        ]
    )
    pixels = (700 * corners[:, :2] + (40, 0)) / corners[:, 2:] + (610, 175)
    return [*pixels.min(0), *pixels.max(0)]


def text(values, separator=" "):
    return separator.join(f"{value:.4f}" for value in values)


def write_kitti(root, error=0.15, too_long=0.0):
    """Write sequence 0000, its poses, and the same detections with logit scores in each layout."""
    rng, files = np.random.default_rng(0), {"training/calib/0000.txt": [CALIBRATION]}

    def add(name, line):
        files.setdefault(name, []).append(line + "\n")

    for frame in range(FRAMES):
        add("poses/0000.txt", f"1 0 0 0 0 1 0 0 0 0 1 {frame / 2}")
        for identity, values in objects(frame):
            add(
                "training/label_02/0000.txt",
                f"{frame} {identity} Car 0 0 0 {text(rectangle(values))} {text(values)}",
            )
            noisy = values + rng.normal(
                (0, 0, too_long, 0, 0, 0, 0), (0.02, 0.02, 0.05, 0.03, 0.02, error, 0.01)
            )
            box, logit = text(noisy), f"{rng.uniform(3, 9):.2f}"
            add("by_class/Car/0000.txt", f"{frame},2,0,0,9,9,{logit},{text(noisy, ',')},0")
            add("by_sequence/0000.txt", f"{frame} Car -1 -1 0 0 0 9 9 {box} {logit}")
            add("as_results/0000.txt", f"{frame} -1 Car -1 -1 0 0 0 9 9 {box} {logit}")
            add(f"by_frame/0000/{frame:06d}.txt", f"Car -1 -1 0 0 0 9 9 {box} {logit}")
    for name, lines in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("".join(lines))
    return root
