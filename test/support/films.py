"""People who walk through an image, and a MOTChallenge folder of them."""

import numpy as np

from mmmot_ros import ImageDetections

RATE, FRAMES = 20, 80


def person(x, bottom=400.0, height=150.0):
    return [x - 0.2 * height, bottom - height, x + 0.2 * height, bottom]


def people(*boxes, score=0.95):
    return ImageDetections(boxes, [score] * len(boxes), ["pedestrian"] * len(boxes))


def passing(n):
    """Return a near, broad figure who stands, a far one who passes behind, and whether hidden."""
    near, far = [250.0, 150.0, 390.0, 450.0], person(160 + 4 * n, 380, 120)
    return near, far, near[0] < far[0] and far[2] < near[2]


def write_challenge(root):
    """Write the sequence `walk-07`, in which the detector misses whoever is hidden."""
    rng, folder, labels, found = np.random.default_rng(0), root / "walk-07", [], []
    for n in range(FRAMES):
        near, far, hidden = passing(n)
        for identity, (left, top, right, bottom), visible in ((1, near, 1), (2, far, 1 - hidden)):
            box = np.array([left, top, right - left, bottom - top])
            labels.append([n + 1, identity, *box, 1, 1, visible])
            if visible:
                found.append([n + 1, -1, *(box + rng.normal(0, 0.5, 4)), 0.95, -1, -1, -1])
    for name, rows in (("gt", labels), ("det", found)):
        (folder / name).mkdir(parents=True)
        np.savetxt(folder / name / f"{name}.txt", rows, "%g", ",")
    (folder / "seqinfo.ini").write_text(
        f"[Sequence]\nframeRate={RATE}\nseqLength={FRAMES}\nimWidth=640\nimHeight=480\n"
    )
    return folder
