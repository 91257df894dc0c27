"""Image rectangles, as left, top, right and bottom, one pair at a time for compiled code."""

from mmmot_ros.arrays import Array, compiled


@compiled
def _shared(a: Array, b: Array) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    return max(width, 0.0) * max(height, 0.0)


@compiled
def overlap(a: Array, b: Array) -> float:
    """Return the intersection over the union."""
    shared = _shared(a, b)
    return shared / (_shared(a, a) + _shared(b, b) - shared) if shared > 0 else 0.0


@compiled
def covered_share(a: Array, b: Array) -> float:
    """Return the share of `a` that lies in `b`."""
    shared = _shared(a, b)
    return shared / _shared(a, a) if shared > 0 else 0.0
