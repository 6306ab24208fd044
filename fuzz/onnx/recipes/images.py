"""Convolutions, pools and resampling."""

import numpy as np

from fuzz.onnx.draw import Draw, Node, recipe
from fuzz.onnx.schemas import is_float


def window(d: Draw, kernel: list[int]) -> dict[str, object]:
    """The attributes of a sliding window that fits an image of 5 pixels a side."""
    rank, padding = len(kernel), d.pick(None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    pads = [d.between(0, size - 1) for size in kernel * 2]
    is_explicit = padding in (None, "NOTSET")
    return {
        "auto_pad": padding,
        "ceil_mode": d.maybe(1) if is_explicit else None,
        "dilations": d.maybe(d.each(rank, 1, 2)),
        "kernel_shape": kernel,
        "pads": d.maybe(pads) if is_explicit else None,
        "strides": d.maybe(d.each(rank, 1, 2, 3)),
    }


@recipe("Conv")
def convolve(d: Draw) -> Node:
    rank, groups, channels, filters = d.each(4, 1, 2, 3)
    kernel = d.each(rank, 1, 2, 3)
    x = (d.size(1, 2), groups * channels, *d.sizes(rank, 5, 8))
    w, bias = (groups * filters, channels, *kernel), d.maybe((groups * filters,))
    return d.node(x, w, bias, outputs=[True], group=groups, **window(d, kernel))


@recipe("ConvTranspose")
def convolve_transposed(d: Draw) -> Node:
    rank, groups, channels, filters = d.each(4, 1, 2, 3)
    strides = d.each(rank, 1, 2, 3)
    kernel = [d.pick(stride, 2 * stride, 3, 4) for stride in strides]
    padding = d.pick(None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    return d.node(
        (d.size(1, 2), groups * channels, *d.sizes(rank, 7, 8)),
        (groups * channels, filters, *kernel),
        d.maybe((groups * filters,)),
        auto_pad=padding,
        dilations=d.maybe(d.each(rank, 1, 2)),
        group=groups,
        output_padding=d.maybe([d.pick(0, stride - 1) for stride in strides]),
        pads=None if padding else d.maybe(d.each(2 * rank, 0, 1, 3)),
        strides=strides,
    )


@recipe("CausalConvWithState")
def convolve_causally(d: Draw) -> Node:
    (batch, length), channels, taps = d.sizes(2), d.between(1, 4), d.between(2, 4)
    return d.node(
        (batch, channels, length),
        (channels, 1, taps),
        d.maybe((channels,)),
        d.maybe((batch, channels, taps - 1)),
        activation=d.pick(None, "none", "silu", "swish"),
        outputs=(True, True),
    )


@recipe("AveragePool LpPool MaxPool")
def pool(d: Draw) -> Node:
    rank = d.between(1, 3)
    x, attributes = d.sizes(2, 1, 3) + d.sizes(rank, 5, 8), window(d, d.each(rank, 1, 2, 3))
    # Distinct values, so that each maximum has one position.
    values = d.uniform(x, 0, 1).argsort(None).reshape(x) if d.name == "MaxPool" else x
    has_indices = d.flip() and d.dtype.itemsize > 2
    return d.node(values, p=d.pick(None, 1, 2, 3), outputs=(True, has_indices), **attributes)


@recipe("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def pool_globally(d: Draw) -> Node:
    return d.node(d.shape(3, 5), p=d.pick(None, 1, 2, 3))


@recipe("Resize Upsample")
def resize(d: Draw) -> Node:
    shape = d.sizes(2, 1, 2) + d.sizes(2, 3, 32)
    is_new = d.has("coordinate_transformation_mode")
    mode = d.pick("nearest", *["linear", *["cubic"] * is_new] * is_float(d.dtype))
    transform = d.pick(
        *("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"),
        *["tf_half_pixel_for_nn"] * (d.version == 11 and mode == "nearest"),
        *["half_pixel_symmetric"] * (d.version >= 19),
    )
    axes = d.maybe(d.pick([2, 3], [3, 2], [-2, -1])) if d.has("axes") else None
    kept = 0 if axes else 2
    low = 1 if d.name == "Upsample" else 0.4
    scales = [1.0] * kept + [d.pick(d.real(low, 3), round(d.real(low, 3), 1), 2.0) for _ in "hw"]
    sizes = d.maybe([*shape[:kept], *d.sizes(2, 1, 40)]) if is_new else None
    roi = [0] * kept + [d.real(-0.1, 0.4) for _ in "hw"] + [1] * kept
    roi += [d.real(0.6, 1.1) for _ in "hw"]
    # Before opset 13, an input that is left out is empty.
    absent: list[float] | None = [] if d.version == 11 else None
    if is_new:
        d.types["T2"] = np.dtype(np.float32)
    return d.node(
        shape,
        roi=roi if transform == "tf_crop_and_resize" else absent,
        scales=absent if sizes else scales,
        sizes=sizes,
        antialias=d.maybe(1) if mode != "nearest" else None,
        axes=axes,
        coordinate_transformation_mode=transform,
        exclude_outside=d.maybe(1) if mode == "cubic" else None,
        keep_aspect_ratio_policy=d.pick(None, "not_larger", "not_smaller")
        if axes and sizes
        else None,
        mode=mode,
        nearest_mode=d.pick(None, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    )


@recipe("GridSample")
def sample(d: Draw) -> Node:
    rank = d.pick(2, 3) if d.version >= 20 else 2
    modes = ["linear", "cubic"][: 4 - rank] if d.version >= 20 else ["bilinear", "bicubic"]
    x = d.sizes(2, 1, 2) + d.sizes(rank, 2)
    d.types["T2"] = d.dtype if is_float(d.dtype) else np.dtype(np.float32)
    return d.node(
        x,
        d.uniform((x[0], *d.sizes(rank), rank), -1.3, 1.3),
        mode=d.pick("nearest", *modes * is_float(d.dtype)),
        padding_mode=d.pick(None, "zeros", "border", "reflection"),
    )


@recipe("AffineGrid")
def affine_grid(d: Draw) -> Node:
    rank, batch = d.pick(2, 3), d.size(1, 2)
    return d.node((batch, rank, rank + 1), [batch, 3, *d.sizes(rank, 2)])
