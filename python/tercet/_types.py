"""Element types, and how NumPy's arrays of them differ from Tercet's memory."""

import math
from collections.abc import Sequence

import ml_dtypes
import numpy as np

DTYPES: dict[str, np.dtype] = {
    name: np.dtype(scalar)
    for name, scalar in [
        ("bool", np.bool_),
        ("i2", ml_dtypes.int2),
        ("i4", ml_dtypes.int4),
        ("i8", np.int8),
        ("i16", np.int16),
        ("i32", np.int32),
        ("i64", np.int64),
        ("u2", ml_dtypes.uint2),
        ("u4", ml_dtypes.uint4),
        ("u8", np.uint8),
        ("u16", np.uint16),
        ("u32", np.uint32),
        ("u64", np.uint64),
        ("f4E2M1FN", ml_dtypes.float4_e2m1fn),
        ("f6E2M3FN", ml_dtypes.float6_e2m3fn),
        ("f6E3M2FN", ml_dtypes.float6_e3m2fn),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E4M3FNUZ", ml_dtypes.float8_e4m3fnuz),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("f8E5M2FNUZ", ml_dtypes.float8_e5m2fnuz),
        ("f8E8M0FNU", ml_dtypes.float8_e8m0fnu),
        ("bf16", ml_dtypes.bfloat16),
        ("f16", np.float16),
        ("f32", np.float32),
        ("f64", np.float64),
    ]
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}

# NumPy gives each of these a byte, and Tercet packs two into one.
_NIBBLES = {"i4", "u4", "f4E2M1FN"}
PACKED = {DTYPES[name] for name in _NIBBLES}
BELOW_A_BYTE = {DTYPES[name] for name in [*_NIBBLES, "i2", "u2", "f6E2M3FN", "f6E3M2FN"]}


def to_bytes(array: np.ndarray, name: str) -> np.ndarray:
    """A view of a dense array, unless its elements have to be packed."""
    data = array.reshape(-1).view(np.uint8)
    if name not in _NIBBLES:
        return data
    packed = data[0::2] & 15
    packed[: data.size // 2] |= data[1::2] << 4
    return packed


def from_bytes(data: np.ndarray, name: str, shape: Sequence[int]) -> np.ndarray:
    if name in _NIBBLES:
        data = np.stack([data & 15, data >> 4], axis=1).reshape(-1)[: math.prod(shape)]
    return data.view(DTYPES[name]).reshape(shape)
