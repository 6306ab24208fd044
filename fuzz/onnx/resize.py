"""Resize's coordinates as exact fractions, for the nodes on which floats may misjudge it."""

import dataclasses
import math
from fractions import Fraction

import numpy as np

from fuzz.onnx.draw import Node
from fuzz.onnx.models import list_inputs

HALF = Fraction(1, 2)
ROUNDINGS = {
    "ceil": math.ceil,
    "floor": math.floor,
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
}


def sort_axes(node: Node) -> Node:
    """The same node, with its axes in order and counted from the front."""
    axes = np.array(node.attributes["axes"]) % list_inputs(node)["x0"].ndim
    lists = [
        x if x is None else x.reshape(-1, len(axes))[:, axes.argsort()] for x in node.inputs[1:]
    ]
    inputs = [node.inputs[0], *(x if x is None else x.ravel() for x in lists)]
    attributes = node.attributes | {"axes": sorted(axes.tolist())}
    return dataclasses.replace(node, inputs=inputs, attributes=attributes)


class Resize:
    """Knows a node from opset 11 on."""

    def __init__(self, node: Node) -> None:
        self.node, self.x = node, list_inputs(node)["x0"]
        self.transform = node.attributes.get("coordinate_transformation_mode")
        self.crops = self.transform == "tf_crop_and_resize"
        self.axes = node.attributes.get("axes", range(self.x.ndim)) if self.transform else []
        self.roi, scales, self.sizes = (
            list(map(Fraction, list_inputs(node).get(f"x{i}", np.zeros(0)).tolist()))
            for i in (1, 2, 3)
        )
        before = [self.x.shape[axis] for axis in self.axes]
        self.scales = scales or [new / old for new, old in zip(self.sizes, before, strict=False)]
        if policy := node.attributes.get("keep_aspect_ratio_policy"):
            self.scales = [(min if policy == "not_larger" else max)(self.scales)] * len(before)
        self.after = [
            math.floor(scale * old + HALF if self.sizes else np.float32(scale * old))
            for scale, old in zip(self.scales, before, strict=False)
        ]
        self.is_copy = before == self.after and not self.crops

    def locate(self, i: int) -> list[Fraction]:
        """The input coordinate of each output index along the `i`th of the axes."""
        old, new, scale = self.x.shape[self.axes[i]], self.after[i], self.scales[i]
        start, end = self.roi[i :: len(self.axes)] if self.crops else (Fraction(0), Fraction(1))

        def transform(x: int) -> Fraction:
            if self.is_copy or (scale == 1 and not self.crops):
                return Fraction(x)
            across = start + (end - start) * (
                Fraction(x, new - 1) if new > 1 else HALF * self.crops
            )
            return {
                "align_corners": across * (old - 1),
                "asymmetric": x / scale,
                "half_pixel": (x + HALF) / scale - HALF,
                "half_pixel_symmetric": (x + HALF - HALF * new) / scale + HALF * (old - 1),
                "pytorch_half_pixel": ((x + HALF) / scale - HALF) * (new > 1),
                "tf_crop_and_resize": across * (old - 1),
                "tf_half_pixel_for_nn": (x + HALF) / scale,
            }[str(self.transform)]

        return list(map(transform, range(new)))

    def round(self, coordinate: Fraction) -> int:
        return ROUNDINGS[self.node.attributes.get("nearest_mode", "round_prefer_floor")](coordinate)

    def is_decided_by_rounding(self) -> bool:
        """Exporters' scales are left to ONNX Runtime, whose rounding of them Tercet follows."""
        is_exact = self.sizes or self.crops or self.transform == "half_pixel_symmetric"
        if self.node.attributes["mode"] != "nearest" or not is_exact:
            return False
        margin = Fraction(1, 10**4)
        return any(
            self.round(x - margin) != self.round(x + margin)
            for i in range(len(self.axes))
            if self.scales[i] != 1 or (self.crops and i >= len(self.axes) - 2)
            for x in self.locate(i)
        )

    def crops_without_resizing(self) -> bool:
        last = zip(self.axes[-2:], self.after[-2:], strict=True)
        return self.crops and any(self.x.shape[axis] == size for axis, size in last)

    def give_sizes(self) -> Node:
        """The node with sizes for its scales, since the evaluator crops to unrounded ones."""
        if self.sizes:
            return self.node
        inputs = [*self.node.inputs[:2], None, np.array(self.after)]
        return dataclasses.replace(self.node, inputs=inputs, opset=max(self.node.opset, 13))

    def pick_nearest(self) -> np.ndarray:
        y = self.x
        outside = np.array(self.node.attributes.get("extrapolation_value", 0), np.float32)
        for i, axis in enumerate(self.axes):
            coordinates, last = self.locate(i), self.x.shape[axis] - 1
            y = np.take(y, list(map(self.round, coordinates)), axis, mode="clip")
            beyond = [self.crops and not 0 <= x <= last for x in coordinates]
            np.moveaxis(y, axis, 0)[beyond] = outside.astype(y.dtype)
        return y
