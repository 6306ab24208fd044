"""Reading and writing tensor files, checked against the libraries that define them."""

import io
import json
import re
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

from conformance.harness.tensor_files import (
    TYPES_BEYOND_NUMPY,
    count_bits,
    read_tensor,
    write_tensor,
)

TYPES = {
    "i1": np.bool_,
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}


@pytest.fixture
def identity(tercet, compile_once):
    """Gives the command that passes `file` through a program that returns its input."""

    def prepare(file, element="f32", rank=1):
        tensor = f"tensor<{'?x' * rank}{element.removeprefix('u')}>"
        sign = " {tercet.unsigned}" if element.startswith("u") else ""
        names = '{tercet.name = "x", tercet.unsigned}' if sign else '{tercet.name = "x"}'
        text = f"func.func @main(%x: {tensor} {names}) -> ({tensor}{sign})"
        Path("model.tct").write_bytes(compile_once(f"{text} {{ return %x : {tensor} }}"))
        return f"run model.tct --input x={file} --output-dir out"

    return prepare


def make_array(dtype, shape=(2, 3, 4)):
    return np.random.default_rng(0).integers(-200, 200, shape).astype(dtype)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def typed_pb(array):
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor("x", kind, array.shape, array.flatten()).SerializeToString()


WRITERS = {
    "plain.npy": npy,
    "fortran.npy": lambda array: npy(np.asfortranarray(array), (2, 0)),
    "big.npy": lambda array: npy(array.astype(array.dtype.newbyteorder(">")), (3, 0)),
    "both.npy": lambda array: npy(array.astype(array.dtype.newbyteorder(">"), order="F")),
    "only.safetensors": lambda array: safetensors.numpy.save({"any": array}, {"by": "test"}),
    "named.safetensors": lambda array: safetensors.numpy.save({"a": array[:1], "x": array}),
    "raw.pb": lambda array: numpy_helper.from_array(array).SerializeToString(),
    "typed.pb": typed_pb,
}


@pytest.mark.parametrize("element", TYPES)
def test_every_type_in_every_format(tercet, identity, element):
    array = make_array(TYPES[element])
    for file, write in WRITERS.items():
        Path(file).write_bytes(write(array))
        tercet.succeed(identity(file, element, 3))
        np.testing.assert_array_equal(np.load("out/0.npy"), array, file, strict=True)


@pytest.mark.parametrize("shape", [(), (5,), (2, 0, 3)])
def test_scalars_vectors_and_empty_tensors(tercet, identity, shape):
    array = make_array(np.float32, shape)
    for file in ["plain.npy", "both.npy", "only.safetensors", "raw.pb", "typed.pb"]:
        Path(file).write_bytes(WRITERS[file](array))
        tercet.succeed(identity(file, rank=len(shape)))
        np.testing.assert_array_equal(np.load("out/0.npy"), array, file, strict=True)


@pytest.mark.parametrize("file", ["only.safetensors", "raw.pb", "typed.pb"])
def test_a_type_that_numpy_lacks(tercet, identity, file):
    array = make_array(ml_dtypes.bfloat16)
    Path(file).write_bytes(WRITERS[file](array))
    tercet.succeed(identity(file, "bf16", 3))
    ((_, tensor),) = safetensors.deserialize(Path("out/0.safetensors").read_bytes())
    assert tensor == {"dtype": "BF16", "shape": [2, 3, 4], "data": array.tobytes()}


@pytest.mark.parametrize("name", TYPES_BEYOND_NUMPY)
@pytest.mark.parametrize("spare", [0, 1])
def test_every_narrow_value_passes_through(tercet, identity, name, spare):
    dtype = np.dtype(TYPES_BEYOND_NUMPY[name][0])
    codes = np.arange(spare, 2 ** count_bits(dtype)).astype(f"u{dtype.itemsize}")
    array = codes.view(dtype).reshape(-1, 1)
    files = [write_tensor(Path("x"), array)]
    if count_bits(dtype) != 6:
        raw = numpy_helper.from_array(array)
        words = np.frombuffer(raw.raw_data, codes.dtype)
        typed = TensorProto(data_type=raw.data_type, dims=raw.dims, int32_data=words)
        for file, proto in {"raw.pb": raw, "typed.pb": typed}.items():
            Path(file).write_bytes(proto.SerializeToString())
            files.append(file)
    for file in files:
        tercet.succeed(identity(file, re.sub(r"^u", "ui", name), 2))
        result = read_tensor(Path("out/0.safetensors"))
        assert (result.dtype, result.shape) == (dtype, array.shape)
        assert result.tobytes() == array.tobytes()
    # The format's own library checks names, sizes and offsets.
    assert len(safetensors.deserialize(Path("out/0.safetensors").read_bytes())) == 1


@pytest.mark.parametrize("file", ["plain.npy", "only.safetensors", "raw.pb"])
def test_every_truncation_is_refused(tercet, identity, file):
    contents = WRITERS[file](np.ones(2, np.float32))
    line = identity(file)
    for size in range(len(contents)):
        Path(file).write_bytes(contents[:size])
        tercet.fail(line, file)


def npy_with(descr="'<f4'", shape="(1,)", data=bytes(4), version=1):
    header = f"{{'descr': {descr}, 'fortran_order': True, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY" + struct.pack("<BBH", version, 0, len(header)) + header + data


def safetensors_with(header=None, **changes):
    entry = {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]} | changes
    header = header or json.dumps({"x": entry}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


def raw_safetensors(note):
    entry = {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}
    return safetensors_with(json.dumps({"x": entry, "__metadata__": {"tercet.x": note}}).encode())


def pb_with(**fields):
    return TensorProto(**{"data_type": TensorProto.FLOAT} | fields).SerializeToString()


BAD_FILES = {
    "wraps.npy": (npy_with(shape=f"({2**32}, {2**32})", data=b""), "overflows"),
    "huge.npy": (npy_with(shape=f"({2**40},)"), "truncated"),
    "digits.npy": (npy_with(shape=f"({2**64},)"), "header"),
    "negative.npy": (npy_with(shape="(-1,)"), "negative"),
    "rank.npy": (npy_with(shape="(" + "1," * 33 + ")"), "limit of 32"),
    "long.npy": (npy_with(data=bytes(8)), "takes 4 bytes, got 8"),
    "version.npy": (npy_with(version=4), "version 4"),
    "pickle.npy": (npy(np.array([None])), "'|O' is not supported"),
    "record.npy": (npy(np.zeros(1, [("a", "f4")])), "array of numbers"),
    "escape.npy": (npy_with(descr="'\x1b[2J'"), "\\x1b[2J"),
    "text.npy": (b"1, 2, 3, 4", "not a NumPy"),
    "values.csv": (b"1", ".npy, .safetensors or .pb"),
    "deep.safetensors": (
        safetensors_with(b'{"x":' + b"[" * 10**5 + b"]" * 10**5 + b"}"),
        "corrupt",
    ),
    "several.safetensors": (safetensors_with(b'{"a": {}, "b": {}}'), "none is called 'x'"),
    "backwards.safetensors": (safetensors_with(data_offsets=[4, 0]), "corrupt"),
    "outside.safetensors": (safetensors_with(data_offsets=[4, 8]), "truncated"),
    "fraction.safetensors": (safetensors_with(shape=[1.5]), "corrupt"),
    "short.safetensors": (safetensors_with(shape=[2]), "takes 8 bytes, got 4"),
    "complex.safetensors": (safetensors_with(dtype="C64"), "'C64' is not supported"),
    "note.safetensors": (raw_safetensors('{"type": "i3", "shape": [8]}'), "metadata"),
    "number.safetensors": (raw_safetensors(4), "metadata"),
    "nibbles.safetensors": (raw_safetensors('{"type": "i4", "shape": [9]}'), "takes 5 bytes"),
    "string.pb": (pb_with(data_type=TensorProto.STRING), "STRING is not supported"),
    "external.pb": (pb_with(data_location=TensorProto.EXTERNAL), "external"),
    "wraps.pb": (pb_with(dims=[2**32, 2**32]), "overflows"),
    "short.pb": (pb_with(dims=[2], float_data=[1]), "takes 8 bytes, got 4"),
}


@pytest.mark.parametrize("file", BAD_FILES)
def test_bad_file_is_refused(tercet, identity, file):
    contents, cause = BAD_FILES[file]
    Path(file).write_bytes(contents)
    tercet.fail(identity(file), "input 'x'", file, cause)
