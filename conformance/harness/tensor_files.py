"""The files that `tercet` reads and writes, as NumPy arrays of any element type."""

import json
import math
from pathlib import Path

import ml_dtypes
import numpy as np

# By Tercet's name: the dtype, and the name in safetensors if there is one.
TYPES_BEYOND_NUMPY: dict[str, tuple[type[np.generic], str | None]] = {
    "bf16": (ml_dtypes.bfloat16, "BF16"),
    "i2": (ml_dtypes.int2, None),
    "u2": (ml_dtypes.uint2, None),
    "i4": (ml_dtypes.int4, None),
    "u4": (ml_dtypes.uint4, None),
    "f4E2M1FN": (ml_dtypes.float4_e2m1fn, "F4"),
    "f6E2M3FN": (ml_dtypes.float6_e2m3fn, "F6_E2M3"),
    "f6E3M2FN": (ml_dtypes.float6_e3m2fn, "F6_E3M2"),
    "f8E4M3FN": (ml_dtypes.float8_e4m3fn, "F8_E4M3"),
    "f8E5M2": (ml_dtypes.float8_e5m2, "F8_E5M2"),
    "f8E4M3FNUZ": (ml_dtypes.float8_e4m3fnuz, "F8_E4M3FNUZ"),
    "f8E5M2FNUZ": (ml_dtypes.float8_e5m2fnuz, "F8_E5M2FNUZ"),
    "f8E8M0FNU": (ml_dtypes.float8_e8m0fnu, "F8_E8M0"),
}


def count_bits(dtype: np.dtype) -> int:
    return int((ml_dtypes.finfo if "float" in dtype.name else ml_dtypes.iinfo)(dtype).bits)


def count_memory_bits(dtype: np.dtype) -> int:
    return 4 if count_bits(dtype) == 4 else 8 * dtype.itemsize


def pack(array: np.ndarray, bits: int) -> bytes:
    """The low `bits` of each element, with no gaps."""
    rows = np.frombuffer(array.tobytes(), np.uint8).reshape(-1, array.itemsize)
    return np.packbits(np.unpackbits(rows, 1, bits, "little"), None, "little").tobytes()


def unpack(data: bytes, bits: int, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    """Also checks that bits which belong to no element are 0."""
    stream = np.unpackbits(np.frombuffer(data, np.uint8), None, None, "little")
    count = math.prod(shape)
    rows = stream[: count * bits].reshape(count, bits)
    assert not stream[count * bits :].any() and not rows[:, count_bits(dtype) :].any()
    return np.packbits(rows, 1, "little").view(dtype).reshape(shape)


def write_tensor(stem: Path, value: np.ndarray | np.generic) -> Path:
    """Writes `stem` with the ending that suits the type, and gives that path."""
    array = np.asarray(value)
    name = next((n for n, (dtype, _) in TYPES_BEYOND_NUMPY.items() if array.dtype == dtype), None)
    if name is None:
        np.save(stem.with_suffix(".npy"), array)
        return stem.with_suffix(".npy")
    format_name, bits = TYPES_BEYOND_NUMPY[name][1], count_bits(array.dtype)
    header: dict[str, dict[str, object]]
    if format_name and array.size * bits % 8 == 0:
        data = pack(array, bits)
        header = {"x": {"dtype": format_name, "shape": array.shape}}
    else:
        data = pack(array, count_memory_bits(array.dtype))
        note = json.dumps({"type": name, "shape": array.shape})
        header = {"x": {"dtype": "U8", "shape": [len(data)]}, "__metadata__": {"tercet.x": note}}
    header["x"]["data_offsets"] = [0, len(data)]
    text = json.dumps(header).encode()
    stem.with_suffix(".safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    return stem.with_suffix(".safetensors")


def read_tensor(path: Path) -> np.ndarray:
    if path.suffix == ".npy":
        return np.load(path)
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    if "__metadata__" in header:
        (note,) = map(json.loads, header["__metadata__"].values())
        dtype = np.dtype(TYPES_BEYOND_NUMPY[note["type"]][0])
        return unpack(data[start:], count_memory_bits(dtype), dtype, note["shape"])
    (entry,) = header.values()
    (dtype,) = (np.dtype(t) for t, name in TYPES_BEYOND_NUMPY.values() if name == entry["dtype"])
    return unpack(data[start:], count_bits(dtype), dtype, entry["shape"])
