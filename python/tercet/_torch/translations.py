"""ATen's ops that have an ONNX operator of their own, which the exporter does not use."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import ml_dtypes
import numpy as np
import torch
from onnxscript import ir, opset18
from onnxscript.onnx_types import TensorType
from onnxscript.values import Opset

OPSET = 26
aten, op = torch.ops.aten, Opset("", OPSET)


def raise_opset(model: ir.Model) -> None:
    """Of the operators that are written here, only DFT has changed since the exporter's opset."""
    model.opset_imports[""] = OPSET
    for node in list(model.graph.all_nodes()):
        if node.op_type == "DFT":
            given = node.attributes.pop("axis", None)
            axis = ir.node("Constant", [], {"value_int": given.value if given else 1})
            node.graph.insert_before(node, axis)
            node.resize_inputs(3)
            node.replace_input_with(2, axis.outputs[0])


def view_as_type(self: TensorType, dtype: int) -> TensorType:
    return op.BitCast(self, to=dtype)


def cumprod(self: TensorType, dim: int, dtype: int = -1) -> TensorType:
    wanted = self.dtype if self.dtype.is_floating_point() else ir.DataType.INT64
    return op.CumProd(
        opset18.Cast(self, to=wanted if dtype == -1 else dtype), opset18.Constant(value_int=dim)
    )


def masked_select(self: TensorType, mask: TensorType) -> TensorType:
    values = opset18.Expand(self, opset18.Shape(mask))
    return opset18.Compress(
        values, opset18.Reshape(opset18.Expand(mask, opset18.Shape(values)), [-1])
    )


@lru_cache(maxsize=4)
def find_int4_order(rows: int, columns: int) -> np.ndarray:
    """Which element each nibble of a packed weight holds. That depends on the CPU, so this packs
    the digits of each element's position."""
    places, order = (
        torch.arange(rows * columns, dtype=torch.int32).reshape(rows, columns),
        np.zeros(rows * columns, np.int32),
    )
    for shift in range(0, (rows * columns).bit_length(), 4):
        order |= (
            split_nibbles(
                torch._convert_weight_to_int4pack_for_cpu(places >> shift & 15, 1)
            ).astype(np.int32)
            << shift
        )
    return order


def split_nibbles(packed: torch.Tensor) -> np.ndarray:
    return torch.stack([packed & 15, packed >> 4], -1).flatten().numpy()


def multiply_by_nibbles(
    weights: Mapping[str, torch.Tensor],
    self: TensorType,
    mat2: TensorType,
    qGroupSize: int,
    qScaleAndZeros: TensorType,
) -> TensorType:
    """An element is `(nibble - 8) * scale + zero`. The zeros multiply the sums of the blocks."""
    if mat2.name not in weights:
        raise ValueError("its weight must be a parameter or a buffer")
    rows, columns = len(packed := weights[mat2.name]), 2 * packed.shape[1]
    whole = np.empty(rows * columns, np.int8)
    whole[find_int4_order(rows, columns)] = split_nibbles(packed).astype(np.int8) - 8
    elements = opset18.Constant(
        value=ir.tensor(whole.reshape(rows, columns).T.astype(ml_dtypes.int4, order="C"))
    )
    x, pairs = (opset18.Cast(each, to=ir.DataType.FLOAT) for each in (self, qScaleAndZeros))
    scales, zeros = (opset18.Gather(pairs, opset18.Constant(value_int=i), axis=2) for i in range(2))
    sums = opset18.ReduceSum(
        opset18.Reshape(x, [0, columns // qGroupSize, qGroupSize]), [2], keepdims=0
    )
    product = opset18.MatMul(
        x, op.DequantizeLinear(elements, scales, axis=0, block_size=qGroupSize)
    )
    return opset18.CastLike(opset18.Add(product, opset18.MatMul(sums, zeros)), self)


def list_translations(weights: Mapping[str, torch.Tensor]) -> dict[Any, Callable[..., Any]]:
    """`weights` are by their names in the graph."""

    def multiply(
        self: TensorType, mat2: TensorType, qGroupSize: int, qScaleAndZeros: TensorType
    ) -> TensorType:
        return multiply_by_nibbles(weights, self, mat2, qGroupSize, qScaleAndZeros)

    return {
        aten._weight_int4pack_mm_for_cpu.default: multiply,
        aten.cumprod.default: cumprod,
        aten.masked_select.default: masked_select,
        aten.view.dtype: view_as_type,
    }
