"""Alignment is proved and never guessed, and sizes never wrap."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    check_files,
    compile_mlir,
    compile_onnx,
    normal,
    parse_onnx,
    run_files,
    tercet,
)
from conformance.harness.tensor_files import write_tensor

# SSE's aligned instructions fault on a false claim, and the check reports one on any CPU.
MODES = pytest.mark.parametrize("flag", ["--check-alignment", "--cpu=x86-64"])


def slice_own_buffer(element: str, offset: str) -> str:
    """Negates `x` into the runtime's memory, and doubles 48 elements of that from `offset`."""
    whole, part = f"tensor<?x{element}>", f"tensor<48x{element}>"
    return f"""
    func.func @main(%x: {whole}, %n: index) -> ({whole}, {part}) {{
      %own = arith.negf %x : {whole}
      %at = affine.apply affine_map<()[n] -> ({offset})>()[%n]
      %part = tensor.extract_slice %own[%at] [48] [1] : {whole} to {part}
      %twice = arith.addf %part, %part : {part}
      return %own, %twice : {whole}, {part}
    }}"""


@MODES
def test_a_half_precision_slice_from_column_one(tmp_path: Path, flag: str) -> None:
    model = parse_onnx("""g (float16[1, N] x) => (float16[1, N] own, float16[1, M] y) {
      own = Neg(x)
      starts = Constant<value_ints = [1]>()
      ends = Constant<value_ints = [1000]>()
      part = Slice(own, starts, ends, starts)
      y = Abs(part)
    }""")
    program = compile_onnx(tmp_path, model, flag)
    for columns in [3, 67]:
        x = normal(1, columns).astype(np.float16)
        assert_outputs(program(x), [-x, abs(x[:, 1:])], 0, 0)


@MODES
@pytest.mark.parametrize("offset", ["(n * 16) mod 7", "n * 3", "n * 16 + 2", "(n * 16) floordiv 3"])
def test_a_view_has_only_the_alignment_of_its_offset(
    tmp_path: Path, flag: str, offset: str
) -> None:
    program = compile_mlir(tmp_path, slice_own_buffer("f32", offset), flag)
    x = normal(128)
    for n in [1, 2]:
        at = {"(n * 16) mod 7": n * 16 % 7, "n * 3": n * 3, "n * 16 + 2": n * 16 + 2}.get(
            offset, n * 16 // 3
        )
        assert_outputs(program(x, np.int64(n)), [-x, -2 * x[at : at + 48]], 0, 0)


@MODES
def test_rows_of_an_odd_length(tmp_path: Path, flag: str) -> None:
    model = parse_onnx("""g (float[R, C] x, float[C] b) => (float[R, C] own, float[R, D] y) {
      own = Add(x, b)
      y = Concat<axis = 1>(own, x, own)
    }""")
    program = compile_onnx(tmp_path, model, flag)
    for columns in [32, 33, 35]:
        x, b = normal(5, columns), normal(columns)
        assert_outputs(program(x, b), [x + b, np.hstack([x + b, x, x + b])], 0, 0)


def write_at_offset(path: Path, array: np.ndarray, offset: int) -> Path:
    """`tercet` uses elements where they lie: here, `offset` bytes past a multiple of 64."""
    entry = {"dtype": "F32", "shape": array.shape, "data_offsets": [0, array.nbytes]}
    header = json.dumps({"x": entry}).encode().ljust(128 - 8 + offset)
    path.write_bytes(len(header).to_bytes(8, "little") + header + array.tobytes())
    return path


@MODES
@pytest.mark.parametrize("donation", [[], ["--donate=0=0"]], ids=["kept", "donated"])
def test_a_callers_buffer_at_any_address(tmp_path: Path, flag: str, donation: list[str]) -> None:
    model = """
    func.func @main(%x: tensor<256xf32>) -> (tensor<256xf32>, tensor<256xf32>) {
      %head = tensor.extract_slice %x[0] [64] [1] : tensor<256xf32> to tensor<64xf32>
      %negated = arith.negf %head : tensor<64xf32>
      %once = tensor.insert_slice %negated into %x[64] [64] [1]
          : tensor<64xf32> into tensor<256xf32>
      %y = arith.addf %once, %once : tensor<256xf32>
      return %once, %y : tensor<256xf32>, tensor<256xf32>
    }"""
    program = compile_mlir(tmp_path, model, flag, *donation)
    x = normal(256)
    once = np.concatenate([x[:64], -x[:64], x[128:]])
    for offset in [1, 4, 8, 32]:
        file = write_at_offset(tmp_path / "x.safetensors", x, offset)
        for device, path in {"cpu": program.artifact, "reference": program.model}.items():
            outputs = run_files(path, [file], tmp_path / device, f"--device={device}")
            assert_outputs(outputs, [once, 2 * once], 0, 0)


# The rows of the result are a dynamic number of elements, which 8 divides.
REPEAT = """g (float[R, C, 8] x, float[R, 1] b) => (float[R, D] y) {
  flat = Flatten<axis = 1>(x)
  y = Add(flat, b)
}"""


def dump(directory: Path, *flags: str) -> dict[str, str]:
    directory.mkdir()
    compile_onnx(directory, parse_onnx(REPEAT), "--cpu=x86-64-v3", f"--dump={directory}/ir", *flags)
    texts = (path for path in (directory / "ir").iterdir() if path.is_file())
    return {path.name: path.read_text() for path in texts}


def test_alignment_reaches_llvm_and_costs_no_copy(tmp_path: Path) -> None:
    stated, unstated = dump(tmp_path / "on"), dump(tmp_path / "off", "--disable=alignment")
    (kernel,) = (name for name in stated if re.fullmatch(r"k\d.*\.ll", name))

    def list_alignments(access: str, text: str) -> set[str]:
        return set(re.findall(rf"{access} <\d+ x float>.*, align (\d+)", text))

    assert re.search(r'llvm\.assume.*"align"\(ptr %\w+, i64 64\)', stated[kernel])
    assert list_alignments("store", stated[kernel]) == {"32"}
    assert list_alignments("load", stated[kernel]) == {"4"}
    assert "llvm.assume" not in unstated[kernel]
    assert list_alignments("store", unstated[kernel]) == {"4"}

    assert stated["host.ll"] == unstated["host.ll"]
    assert not re.search("alloca|malloc|memcpy", stated[kernel])


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_shape_whose_product_is_two_to_the_64(tmp_path: Path, device: str) -> None:
    model = parse_onnx("""g (float[A, B] x, int64[2] shape) => (float[C, D] y) {
      y = Expand(x, shape)
    }""")
    program = compile_onnx(tmp_path, model)
    huge = tmp_path / "huge.npy"
    with huge.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**32, 2**32)}
        np.lib.format.write_array_header_1_0(file, header)
    one = write_tensor(tmp_path / "one", normal(1, 1))
    shape = write_tensor(tmp_path / "shape", np.array([2**32, 2**32]))
    for x in [huge, one]:
        with pytest.raises(Refused, match="overflows"):
            run_files(program.model, [x, shape], tmp_path / "out", f"--device={device}")
    artifact = f"--artifact={program.artifact}"
    assert "both fail" in check_files(program.model, [one, shape], artifact, allow=["both fail"])
    with pytest.raises(Refused, match=r"input 'x'.*overflows"):
        tercet("check", program.model, f"--device={device}", f"--dim=A={2**32}", f"--dim=B={2**32}")
