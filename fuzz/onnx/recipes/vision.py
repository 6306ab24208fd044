"""Detection, and operators that move an image's patches."""

import math
from typing import Any

import numpy as np

from fuzz.onnx.draw import Draw, Node, recipe


@recipe("NonMaxSuppression")
def suppress(d: Draw) -> Node:
    (batch, classes), count, centred = d.sizes(2, 1, 3), d.size(1, 30), d.pick(None, 0, 1)
    boxes = d.integers((batch, count, 4), 0, 6) + np.array([0, 0, 1, 1]) * bool(centred)
    # No overlap is near a threshold, and no two scores are equal.
    scores = d.uniform((batch, classes, count), 0, 1).argsort(2) / count
    limits = [d.pick(0, 2, 5, 2**62)], d.maybe([d.pick(0.2137, 0.6137)]), d.maybe([0.31])
    return d.node(boxes, scores, *limits, center_point_box=centred)


@recipe("RoiAlign")
def align(d: Draw) -> Node:
    batch, regions = d.size(1, 2), d.size(1, 4)
    starts = d.integers((regions, 2), -3, 10) / 2 + 0.125
    return d.node(
        (batch, d.size(1, 3), *d.sizes(2, 3, 8)),
        np.hstack([starts, starts + d.integers((regions, 2), 1, 7)]),
        d.integers((regions,), 0, batch),
        coordinate_transformation_mode=d.pick(None, "half_pixel", "output_half_pixel"),
        mode=d.pick(None, "avg", "max"),
        output_height=d.pick(None, 2, 4),
        output_width=d.pick(None, 2, 4),
        sampling_ratio=d.pick(None, 0, 1, 2),
        spatial_scale=d.pick(None, 0.5),
    )


def slide(d: Draw, image: tuple[int, ...], kernel: list[int]) -> tuple[dict[str, Any], list[int]]:
    """The attributes of a window, and how many places it has along each axis."""
    rank = len(kernel)
    dilations, strides, pads = d.each(rank, 1, 2), d.each(rank, 1, 2), d.each(2 * rank, 0, 1)
    spans = (np.array(kernel) - 1) * dilations + 1
    places = (np.array(image) + pads[:rank] + pads[rank:] - spans) // strides + 1
    return {"dilations": dilations, "pads": pads, "strides": strides}, places.tolist()


@recipe("Col2Im")
def fold(d: Draw) -> Node:
    rank = d.between(2, 3)
    image, block = d.sizes(rank, 5, 7), d.each(rank, 1, 2, 3)
    attributes, places = slide(d, image, block)
    columns = d.size(1, 2), d.size(1, 2) * math.prod(block), math.prod(places)
    return d.node(columns, list(image), block, **attributes)


@recipe("DeformConv")
def convolve_deformed(d: Draw) -> Node:
    (groups, offset_groups), batch = d.each(2, 1, 2), d.size(1, 2)
    image, kernel = d.sizes(2, 5, 7), d.each(2, 1, 2, 3)
    attributes, places = slide(d, image, kernel)
    taps = offset_groups * math.prod(kernel)
    return d.node(
        (batch, 4, *image),
        (2 * groups, 4 // groups, *kernel),
        (batch, 2 * taps, *places),
        d.maybe((2 * groups,)),
        d.maybe((batch, taps, *places)),
        group=groups,
        kernel_shape=d.maybe(kernel),
        offset_group=offset_groups,
        **attributes,
    )


@recipe("MaxUnpool")
def unpool(d: Draw) -> Node:
    rank, has_shape = d.between(1, 3), d.flip()
    pooled, kernel = d.sizes(2 + rank, 1, 3), d.each(rank, 2, 3)
    steps = [1, 1, *kernel]
    shape = np.array(pooled) * steps + np.array([0, 0, *d.each(rank, 0, 1)]) * has_shape
    places = [
        at * step + d.integers(pooled, 0, step)
        for at, step in zip(np.indices(pooled), steps, strict=True)
    ]
    indices = np.ravel_multi_index(places, tuple(shape))
    return d.node(
        pooled, indices, shape if has_shape else None, kernel_shape=kernel, strides=kernel
    )
