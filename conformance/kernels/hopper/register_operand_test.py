"""A decoded operand goes from shared memory to WGMMA in registers, as ptxas leaves it."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from conformance.harness.programs import assert_outputs
from conformance.harness.quantized import DTYPES
from conformance.kernels.hopper.layers import FORMATS, make_layer
from conformance.kernels.hopper.sass import assemble, has_register_operand, list_hgmmas

# Clamps, squares and shifts each byte. The compiler has no pattern for that.
UNNAMED = """
func.func @main(%x: tensor<?x256xbf16>, %w: tensor<128x256xi8>, %c: tensor<?x128xf32>)
    -> tensor<?x128xf32> {
  %empty = tensor.empty() : tensor<128x256xbf16>
  %decoded = linalg.map ins(%w : tensor<128x256xi8>) outs(%empty : tensor<128x256xbf16>) (%q: i8) {
    %least = arith.constant -9 : i8
    %clamped = arith.maxsi %q, %least : i8
    %real = arith.sitofp %clamped : i8 to f32
    %square = arith.mulf %real, %real : f32
    %shifted = arith.subf %square, %real : f32
    %narrow = arith.truncf %shifted : f32 to bf16
    linalg.yield %narrow : bf16
  }
  %y = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %decoded : tensor<?x256xbf16>, tensor<128x256xbf16>)
      outs(%c : tensor<?x128xf32>) -> tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}"""


@pytest.fixture
def inspect(build, tmp_path):
    """Gives the compiled program, and what ptxas makes of its matmul."""

    def compile_and_assemble(text):
        program = build(text, f"--dump={tmp_path}/dump")
        (ptx,) = (file for file in tmp_path.glob("dump/*.ptx") if "wgmma." in file.read_text())
        return program, assemble(ptx)

    return compile_and_assemble


def check_register_path(build, inspect, text, inputs, expected):
    program, assembly = inspect(text)
    assert "serializ" not in assembly.log
    assert set(re.findall(r"(\d+) bytes spill", assembly.log)) == {"0"}
    assert len(assembly.main_loops) == 3, "there is one for each width of tile"
    for loop in assembly.main_loops:
        assert list(map(has_register_operand, list_hgmmas(loop))) == [True] * 4
        assert not [line for line in loop if re.search(r"\b(STS|STSM|STL|LDL)\b", line)]
        assert not [line for line in loop if "R2UR" in line], "descriptors should be uniform"

    round_trip = build(text, "--disable=wgmma-register-operand")
    for each in program, round_trip:
        assert_outputs(each(*inputs), [expected], 0, 0)
    assert program.count("wgmmas_from_registers") > 0 == program.count("wgmmas_from_shared")
    for counter in "shared_reads", "shared_writes":
        assert program.count(counter) < round_trip.count(counter)
    return program


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("name", FORMATS)
def test_weights(build, inspect, name, side):
    own, other = "mn" if side == "left" else "nm"
    layer = make_layer(name, side, k=256, **{own: 128})
    program = check_register_path(build, inspect, layer.write(), *layer.draw_call(**{other: 64}))
    assert program.count("bank_conflicts") == 0


def test_a_prologue_that_no_pattern_names(build, inspect):
    random = np.random.default_rng(0)
    x = random.integers(-3, 4, (40, 256))
    w = random.integers(-12, 13, (128, 256))
    inputs = [x.astype(DTYPES["bf16"]), w.astype(np.int8), np.ones((40, 128), np.float32)]
    expected = x @ (w.clip(-9) ** 2 - w.clip(-9)).T + 1
    check_register_path(build, inspect, UNNAMED, inputs, expected.astype(np.float32))


@pytest.mark.parametrize("peer", ["tma-register-i8-bf16", "tma-operands-overwritten"])
def test_int8_takes_no_more_instructions_than_triton(inspect, tmp_path, peer):
    """Both have tiles of 128 x 128 x 64. The peer has one stage, or three."""
    _, ours = inspect(make_layer("int8", "right", m=128, n=128, k=512).write())
    kernels = json.loads(Path(os.environ["TRITON_KERNELS"]).read_text())
    (tmp_path / "triton.ptx").write_text(kernels[peer]["ptx"])
    (our_loop,), (their_loop,) = ours.main_loops, assemble(tmp_path / "triton.ptx").main_loops
    for loop in our_loop, their_loop:
        assert ["64x128x16" in hgmma for hgmma in list_hgmmas(loop)] == [True] * 4
    assert len(our_loop) <= len(their_loop)
