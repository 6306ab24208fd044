"""The tiled path, at the edges of its tiles and blocks."""

import itertools
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

from conformance.harness.programs import Refused
from conformance.kernels.cpu.programs import assert_same, make_model, whole

# (m, k, n): empty, one, ragged, several blocks in each direction, and one strip.
SIZES = [
    (0, 5, 7), (5, 0, 7), (5, 7, 0), (1, 1, 1), (2, 3, 17), (3, 530, 33), (4, 9, 64), (5, 8, 15),
    (6, 1100, 2100), (7, 13, 16), (61, 1031, 301), (601, 37, 19), (1, 257, 4099), (700, 3, 290),
]  # fmt: skip
NUMPY = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "i8": np.int8}
NUMPY |= {"i32": np.int32, "i64": np.int64}


def einsum_program(equation, element="f32", accumulator="f32"):
    """Adds a contraction with every size dynamic to a third input."""
    terms = re.split(",|->", equation)
    loops = list(dict.fromkeys(terms[2] + terms[0] + terms[1]))
    maps = ", ".join(f"affine_map<({','.join(loops)}) -> ({','.join(term)})>" for term in terms)
    elements = [element, element, accumulator]
    a, b, c = (f"tensor<{'?x' * len(t)}{e}>" for t, e in zip(terms, elements, strict=True))
    return f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %0 = linalg.contract indexing_maps = [{maps}] ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %0 : {c}
    }}"""


def check_einsum(program, equation, sizes, element="f32", accumulator="f32"):
    a, b, c = (whole(*(sizes[dim] for dim in term)) for term in re.split(",|->", equation))
    expected = (np.einsum(equation, a, b, optimize=True) + c).astype(NUMPY[accumulator])
    inputs = a.astype(NUMPY[element]), b.astype(NUMPY[element]), c.astype(NUMPY[accumulator])
    assert_same(program(*inputs), [np.asarray(expected)])


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@pytest.mark.parametrize("equation", ["mk,kn->mn", "mk,nk->mn", "km,kn->mn", "mk,kn->nm"])
def test_matrix_layouts(build, equation, cpu):
    program = build(einsum_program(equation), "--cpu", cpu)
    for m, k, n in SIZES:
        check_einsum(program, equation, {"m": m, "k": k, "n": n})


@pytest.mark.parametrize(
    "equation",
    ["bmk,bkn->bmn", "mbk,nbk->bmn", "bmk,kn->mbn", "mk,bkn->bmn", "mbk,kbn->mn", "k,kn->n",
     "mk,k->m", "bk,bkn->bn", "bk,bk->b", "k,k->"],
)  # fmt: skip
def test_batches_vectors_and_several_sums(build, equation):
    program = build(einsum_program(equation))
    for b, m, k, n in [(3, 7, 5, 19), (0, 2, 2, 2), (2, 3, 0, 2), (1, 1, 1, 1), (5, 67, 211, 83)]:
        check_einsum(program, equation, {"b": b, "m": m, "k": k, "n": n})


@pytest.mark.parametrize(
    "types", [("f16", "f32"), ("f64", "f64"), ("i8", "i32"), ("i64", "i64"), ("f16", "f16")]
)
@pytest.mark.parametrize("equation", ["mk,kn->mn", "mk,nk->mn"])
def test_element_types(build, equation, types):
    program = build(einsum_program(equation, *types))
    for m, k, n in [(1, 1, 1), (5, 0, 3), (2, 43, 37), (45, 99, 71)]:
        check_einsum(program, equation, {"m": m, "k": k, "n": n}, *types)


@pytest.mark.parametrize("flags", [[], ["--cpu=x86-64"], ["--disable=weight-packing"]])
@pytest.mark.parametrize(("k", "n"), [(1, 1), (7, 3), (33, 8), (1031, 301), (64, 1000)])
def test_weights_with_an_epilogue(build, k, n, flags):
    w, bias = whole(k, n), whole(n)
    nodes = [
        make_node("MatMul", ["x", "w"], ["product"]),
        make_node("Add", ["product", "bias"], ["sum"]),
        make_node("Relu", ["sum"], ["y"]),
        # The same weight, wanted in a second layout and as it is.
        make_node("Gemm", ["y", "w"], ["z"], transB=1),
        make_node("Neg", ["w"], ["plain"]),
    ]
    outputs = {"y": 2, "z": 2, "plain": 2}
    program = build(make_model(nodes, {"x": ["m", k]}, outputs, {"w": w, "bias": bias}), *flags)
    for m in [0, 1, 2, 3, 4, 5, 6, 7, 50, 311]:
        x = whole(m, k)
        y = np.maximum(x @ w + bias, 0)
        assert_same(program(x), [y, y @ w.T, -w])


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@pytest.mark.parametrize(("k", "n"), [(2, 3), (21, 19), (1031, 150)])
def test_rows_that_lie_across_a_weight(build, k, n, cpu):
    """Both the left operand and the result are transposed, in lines that end within a band."""
    w = whole(k, n)
    nodes = [
        make_node("Transpose", ["x"], ["rows"], perm=[1, 2, 0]),
        make_node("MatMul", ["rows", "w"], ["product"]),
        make_node("Transpose", ["product"], ["turned"], perm=[2, 0, 1]),
        make_node("Add", ["turned", "skip"], ["y"]),
    ]
    inputs = {"x": [k, "h", 21], "skip": [n, "h", 21]}
    program = build(make_model(nodes, inputs, {"y": 3}, {"w": w}), "--cpu", cpu)
    assert program.paths() == ["tiles of a packed weight and an epilogue"]
    for h in [0, 1, 3, 37]:
        x, skip = whole(k, h, 21), whole(n, h, 21)
        assert_same(program(x, skip), [np.einsum("khw,kn->nhw", x, w) + skip])


def test_results_do_not_depend_on_threads(build):
    program = build(einsum_program("mk,kn->mn"))
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(s, np.float32) for s in [(90, 1500), (1500, 130), (90, 130)]]
    for threads in [2, 7]:
        assert_same(program(*inputs, threads=threads), program(*inputs, threads=1))


def test_padding_lanes_do_not_leak(build):
    a, b = whole(7, 9), whole(9, 19)
    a[2, 3], b[4, 18] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(1)
    assert_same(build(einsum_program("mk,kn->mn"))(a, b, np.zeros_like(expected)), [expected])


CONVOLUTIONS = [
    ((20, 3, 7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
    ((17, 70, 3, 3), {"pads": [1, 0, 2, 1]}),
    ((16, 5, 3, 2), {"dilations": [2, 3]}),
    ((33, 8, 1, 1), {"strides": [2, 1]}),
    ((12, 1, 3, 3), {"group": 12, "pads": [1, 1, 1, 1]}),
    ((18, 4, 3, 3), {"group": 2}),
    ((5, 6, 4), {"strides": [3]}),
    ((4, 2, 2, 3, 2), {}),
]


@pytest.mark.parametrize("flags", [[], ["--disable=channels-last"], ["--disable=weight-packing"]])
@pytest.mark.parametrize(("shape", "attributes"), CONVOLUTIONS)
def test_convolutions(build, shape, attributes, flags):
    channels, rank = shape[1] * attributes.get("group", 1), len(shape)
    weights = {"w": whole(*shape), "b": whole(shape[0])}
    weights["mix"] = whole(shape[0], shape[0], *[1] * (rank - 2))
    nodes = [
        make_node("Conv", ["x", "w", "b"], ["first"], **attributes),
        make_node("Relu", ["first"], ["active"]),
        make_node("Conv", ["active", "mix"], ["second"]),
        make_node("Add", ["second", "active"], ["y"]),
    ]
    model = make_model(nodes, {"x": ["n", channels, *"hwd"[: rank - 2]]}, {"y": rank}, weights)
    program = build(model, *flags)
    for n, *image in [(1, 7, 7, 7), (3, 12, 9, 5)]:
        x = whole(n, channels, *image[: rank - 2])
        assert_same(program(x), ReferenceEvaluator(model).run(None, {"x": x}))


def test_bfloat16_sums_in_f32(build):
    nodes = [
        make_node("Cast", ["a"], ["a16"], to=16),
        make_node("Cast", ["b"], ["b16"], to=16),
        make_node("MatMul", ["a16", "b16"], ["c16"]),
        make_node("Cast", ["c16"], ["c"], to=1),
    ]
    program = build(make_model(nodes, {"a": "mk", "b": "kn"}, {"c": 2}, {}), "--cpu=x86-64")
    a, b = abs(whole(9, 700)), abs(whole(700, 21))
    assert_same(program(a, b), [(a @ b).astype(ml_dtypes.bfloat16).astype(np.float32)])


@pytest.mark.parametrize(
    ("cpu", "multiply"),
    [("x86-64", "mulps.*xmm"), ("x86-64-v3", "vfmadd.*ymm"), ("x86-64-v4", "vfmadd.*zmm")],
)
def test_inner_loops_keep_their_sums_in_registers(build, tmp_path, cpu, multiply):
    model = make_model(
        [make_node("MatMul", ["x", "w"], ["y"])], {"x": ["m", 64]}, {"y": 2}, {"w": whole(64, 99)}
    )
    program = build(model, "--cpu", cpu, "--dump", tmp_path / "dump")
    assembly = "".join(path.read_text() for path in (tmp_path / "dump").glob("microkernel*.s"))
    loops = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\tj\w+\t\1$", assembly, re.M)
    assert len([body for _, body in loops if re.search(multiply, body)]) >= 7
    for _, body in loops:
        assert not re.search(r"mm\d+, -?\d*\(%rsp\)", body)

    x = whole(13, 64)
    if cpu == "x86-64-v4" and "avx512vl" not in Path("/proc/cpuinfo").read_text():
        with pytest.raises(Refused, match="avx512"):
            program(x)
    else:
        assert_same(program(x), [x @ whole(64, 99)])


@pytest.mark.parametrize("factors", ["%unwritten, %x", "%x, %unwritten"])
def test_a_factor_that_nothing_wrote(build, factors):
    """Its values are undefined, but zeros hide them."""
    square = "tensor<32x32xi32>"
    program = build(f"""
        func.func @main(%x: {square}, %c: {square}) -> {square} {{
          %unwritten = tensor.empty() : {square}
          %y = linalg.matmul ins({factors} : {square}, {square}) outs(%c : {square}) -> {square}
          return %y : {square}
        }}""")
    c = whole(32, 32).astype(np.int32)
    assert_same(program(np.zeros_like(c), c), [c])


def test_a_host_program_too_long_to_optimise(build):
    names = ["x", *(f"t{i}" for i in range(1501)), "y"]
    nodes = [make_node("MatMul", [x, "w"], [y]) for x, y in itertools.pairwise(names)]
    shift = np.roll(np.eye(5, dtype=np.float32), 1, 1)
    program = build(make_model(nodes, {"x": ["m", 5]}, {"y": 2}, {"w": shift}))
    assert_same(program(whole(3, 5)), [np.roll(whole(3, 5), len(nodes), 1)])
