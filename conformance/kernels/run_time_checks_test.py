"""The checks of docs/semantics.md: each device refuses the same calls, for the same reason."""

from pathlib import Path

import numpy as np
import pytest

from conformance.harness.programs import Refused, assert_outputs, compile_mlir, normal, run_files
from conformance.harness.tensor_files import write_tensor

T = "tensor<?xf32>"


def wrap(body: str) -> str:
    """`body` gives %y from a vector %x and an index %n."""
    return f"func.func @main(%x: {T}, %n: index) -> {T} {{ {body} return %y : {T} }}"


def copy_through(index: str) -> str:
    return f"""%e = tensor.empty(%n) : {T}
    %y = linalg.generic {{iterator_types = ["parallel"],
        indexing_maps = [affine_map<(i) -> ({index})>, affine_map<(i) -> (i)>]}}
        ins(%x : {T}) outs(%e : {T}) {{
    ^bb0(%a: f32, %b: f32):
      linalg.yield %a : f32
    }} -> {T}"""


ELEMENT = f"%a = tensor.extract %x[%n] : {T}"
ZERO = "%zero = arith.constant 0.0 : f32"

# With 6 elements in %x: the body, a valid %n, an invalid one, and the message for that.
CASES = {
    "sizes": (copy_through("i"), 6, 5, "should be 6, but is 5"),
    "stride": (copy_through("2 * i + 1"), 3, 4, "has size 6, but is indexed from 1 to 7"),
    "block": (copy_through("i floordiv 4"), 24, 25, "has size 6, but is indexed .* 6"),
    "slice": (f"%y = tensor.extract_slice %x[4] [%n] [-2] : {T} to {T}", 3, 4, "from 4 to -2"),
    "insertion": (
        f"%y = tensor.insert_slice %x into %x[0] [%n] [1] : {T} into {T}",
        6,
        5,
        "of the source should be 5, but is 6",
    ),
    "reshape": (
        f"""%e = tensor.expand_shape %x [[0, 1]] output_shape [%n, 2] : {T} into tensor<?x2xf32>
        %f = arith.negf %e : tensor<?x2xf32>
        %y = tensor.collapse_shape %f [[0, 1]] : tensor<?x2xf32> into {T}""",
        3,
        4,
        "6 elements cannot be reshaped into 8",
    ),
    "read": (f"{ELEMENT} %y = tensor.splat %a[%n] : {T}", 5, 6, "index 6 is out of range"),
    "write": (f"{ZERO} %y = tensor.insert %zero into %x[%n] : {T}", 0, -1, "index -1 is out"),
    "negative": (f"{ZERO} %y = tensor.splat %zero[%n] : {T}", 0, -1, "a size is negative: -1"),
    "huge": (f"{ZERO} %y = tensor.splat %zero[%n] : {T}", 1, 2**50, "too large"),
    "product": (
        f"{ZERO} %square = arith.muli %n, %n : index %y = tensor.splat %zero[%square] : {T}",
        3,
        2**32,
        "4294967296 x 4294967296 overflows",
    ),
    "pad": (
        f"""{ZERO} %y = tensor.pad %x low[%n] high[1] {{
        ^bb0(%i: index):
          tensor.yield %zero : f32
        }} : {T} to {T}""",
        -2,
        -8,
        "a size is negative: -1",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_refused_on_every_device(tmp_path: Path, name: str) -> None:
    body, valid, invalid, message = CASES[name]
    program = compile_mlir(tmp_path, wrap(body))
    program(normal(6), np.int64(valid))
    files = [
        write_tensor(tmp_path / "x", normal(6)),
        write_tensor(tmp_path / "n", np.int64(invalid)),
    ]
    for device, path in {"cpu": program.artifact, "reference": program.model}.items():
        with pytest.raises(Refused, match=rf"model\.mlir:\d+.*{message}"):
            run_files(path, files, tmp_path / "out", f"--device={device}")


def test_an_index_that_nothing_needs_passes(tmp_path: Path) -> None:
    program = compile_mlir(tmp_path, wrap(f"{ELEMENT} %y = arith.negf %x : {T}"))
    assert_outputs(program(normal(6), np.int64(99)), [-normal(6)], 0, 0)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_negative_divisor_in_an_indexing_map(tmp_path: Path, device: str) -> None:
    model = tmp_path / "model.mlir"
    model.write_text(wrap(copy_through("i floordiv -2 + 5")))
    files = [write_tensor(tmp_path / "x", normal(6)), write_tensor(tmp_path / "n", np.int64(2))]
    with pytest.raises(Refused, match="divide by positive constants"):
        run_files(model, files, tmp_path / "out", f"--device={device}")
