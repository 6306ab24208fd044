"""`tercet check`. An artifact of a slightly different model stands in for a faulty device."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from conformance.harness.programs import (
    Refused,
    Undecided,
    check_files,
    compile_mlir,
    compile_onnx,
    list_results,
    name_inputs,
    normal,
    parse_onnx,
    require_devices,
    tercet,
)
from conformance.harness.tensor_files import write_tensor

Model = str | onnx.ModelProto


class Checker:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def __call__(
        self, model: Model, *arguments: str | np.ndarray, device: Model | None = None
    ) -> str:
        """Checks the artifact of `device`, if given, in place of the model's own."""
        paths = []
        for name, each in {"model": model, "device": device}.items():
            (self.directory / name).mkdir(exist_ok=True)
            if isinstance(each, str):
                paths.append(compile_mlir(self.directory / name, each))
            elif each is not None:
                paths.append(compile_onnx(self.directory / name, each))
        flags = [argument for argument in arguments if isinstance(argument, str)]
        arrays = [argument for argument in arguments if not isinstance(argument, str)]
        files = [write_tensor(self.directory / str(i), array) for i, array in enumerate(arrays)]
        if not any(flag.startswith("--device") for flag in flags):
            flags.append("--device=cpu")
        return tercet(
            "check", paths[0].model, "--artifact", paths[-1].artifact, *name_inputs(files), *flags
        )

    def doubt(
        self, cause: str, model: Model, *arguments: str | np.ndarray, device: Model | None = None
    ) -> list[str]:
        """Expects exit status 3, with `cause` and a way out. Gives the results."""
        with pytest.raises(Undecided, match=f"error: {cause}.*--input") as raised:
            self(model, *arguments, device=device)
        return list_results(raised.value.table)


@pytest.fixture
def check(tmp_path: Path) -> Checker:
    return Checker(tmp_path)


def sum_from(first: int) -> onnx.ModelProto:
    return parse_onnx(f"""g (float[R, N] x) => (float[R] total) {{
      starts = Constant<value_ints = [{first}]>()
      ends = Constant<value_ints = [1000000000]>()
      axes = Constant<value_ints = [1]>()
      terms = Slice(x, starts, ends, axes)
      total = ReduceSum<keepdims = 0>(terms, axes)
    }}""")


def test_a_sum_that_cancels_passes_and_a_dropped_term_does_not(check: Checker) -> None:
    half = normal(1, 1000)
    x = np.hstack([[[0.75]], half, -half[:, ::-1]]).astype(np.float32)
    assert "MISMATCH" not in check(sum_from(0), x)
    with pytest.raises(
        Refused, match=r"output 'total' at \[0\] is .*, but the reference has 0\.75"
    ):
        check(sum_from(0), x, device=sum_from(1))


def test_a_sum_that_loses_every_small_term_is_no_mismatch(check: Checker) -> None:
    x = np.ones((1, 100_000), np.float32)
    x[0, :64], x[0, -64:] = 2**24, -(2**24)
    assert check.doubt("UNDECIDED: .*a wrong result could pass", sum_from(0), x) == ["UNDECIDED"]


def test_generated_whole_numbers_find_one_term_in_a_million(check: Checker) -> None:
    sizes = ["--dim=R=1", "--dim=N=1000000"]
    assert check.doubt("UNDECIDED", sum_from(0), *sizes) == ["UNDECIDED", "exact"]
    with pytest.raises(Refused, match="whole inputs: output 'total'"):
        check(sum_from(0), *sizes, device=sum_from(1))


def test_lowered_precision_is_a_mismatch(check: Checker) -> None:
    text = "g (float[M, 64] a, float[64, N] b) => (float[M, N] y) {{ {} y = MatMul(x, b) }}"
    model = parse_onnx(text.format("x = Identity(a)"))
    assert list_results(check(model))[0] == "bounded"
    with pytest.raises(Refused, match="random inputs"):
        check(model, device=parse_onnx(text.format("h = Cast<to = 10>(a) x = Cast<to = 1>(h)")))


def test_integers_are_exact(check: Checker) -> None:
    text = "g (int64[2, 3] a, int64[2, 3] b) => (int64[2, 3] y) {{ y = {}(a, b) }}"
    a, b = np.full((2, 3), 2**60), np.array([[0, 0, 0], [0, 1, 1]])
    expected = rf"'y' at \[1, 1\] is {2**60 - 1}, but the reference has {2**60 + 1}; 2 of 6"
    with pytest.raises(Refused, match=expected):
        check(parse_onnx(text.format("Add")), a, b, device=parse_onnx(text.format("Sub")))


@pytest.mark.parametrize("bits", [0x80000000, 0x7FC00001], ids=["zero", "nan"])
def test_moved_floats_keep_every_bit(check: Checker, bits: int) -> None:
    text = "g (float[2] a, float[2] b) => (float[2] y) {{ y = Identity({}) }}"
    a = np.array([1, bits], np.uint32).view(np.float32)
    b = np.array([1, bits & 0x7FFFFFFE], np.uint32).view(np.float32)
    assert list_results(check(parse_onnx(text.format("a")), a, b)) == ["exact"]
    with pytest.raises(Refused, match=r"at \[1\]"):
        check(parse_onnx(text.format("a")), a, b, device=parse_onnx(text.format("b")))


def test_a_quantised_sum_may_differ_only_near_a_tie(check: Checker) -> None:
    text = """g (float[R, 64] x, float step) => (int8[R] y) {{
      axes = Constant<value_ints = [1]>()
      total = ReduceSum<keepdims = 0>(x, axes)
      nudge = Constant<value_float = {}>()
      moved = Add(total, nudge)
      y = QuantizeLinear<output_dtype = 3>(moved, step)
    }}"""
    x, step = normal(200, 64), np.array(1, np.float32)
    x[:, 0] += 0.5 - x.sum(1)
    model, nudged = parse_onnx(text.format(0.0)), parse_onnx(text.format(1e-5))
    assert list_results(check(model, x, step, device=nudged)) == ["bounded"]
    x[7, 0] -= 0.125
    with pytest.raises(Refused, match=r"at \[7\] is 1, but the reference has 0;"):
        check(model, x, step, device=parse_onnx(text.format(0.25)))


def make_deep_model(fault: float) -> onnx.ModelProto:
    layers = [
        f"p{i} = MatMul(x{i}, w{i}) t{i} = Tanh(p{i}) x{i + 1} = LayerNormalization(t{i}, gain)"
        for i in range(8)
    ]
    model = parse_onnx(f"g (float[4, 64] x0) => (float[4, 64] x8) {{ {' '.join(layers)} }}")
    weights = {f"w{i}": w for i, w in enumerate(normal(8, 64, 64) / 8)}
    weights["w2"][5] *= 1 + fault
    for name, value in (weights | {"gain": np.ones(64, np.float32)}).items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model


def test_a_deep_model_gets_a_sampled_tolerance(check: Checker) -> None:
    assert list_results(check(make_deep_model(0))) == ["sampled", "sampled"]
    with pytest.raises(Refused, match="sampled tolerance"):
        check(make_deep_model(0), device=make_deep_model(0.1))


LOOKUP = """g (float[V, 4] table, int64[N] ids) => (float[N, 4] y) {{
  zero = Constant<value_int = 0>()
  none = Mul(ids, zero)
  y = Gather(table, {})
}}"""


def test_failing_on_both_sides_decides_nothing_and_on_one_is_a_mismatch(check: Checker) -> None:
    checked, unchecked = parse_onnx(LOOKUP.format("ids")), parse_onnx(LOOKUP.format("none"))
    inputs = normal(3, 4), np.array([1, 3])
    assert check.doubt("both fail", checked, *inputs) == ["both fail"]
    with pytest.raises(Refused, match=r"succeeded, but the reference failed.*index 3"):
        check(checked, *inputs, device=unchecked)
    with pytest.raises(Refused, match=r"failed, but the reference did not.*index 3"):
        check(unchecked, *inputs, device=checked)


def test_generated_indices_are_valid_and_varied(check: Checker) -> None:
    model = parse_onnx(LOOKUP.format("ids"))
    table = check(model, "--dim=V=3", "--dim=N=50")
    assert "f32[50, 4]" in table and list_results(table) == ["exact"]
    with pytest.raises(Refused, match="elements are wrong"):
        check(model, "--dim=V=3", device=parse_onnx(LOOKUP.format("none")))


def test_a_generated_scatter_position_leaves_room_for_the_window(tmp_path: Path) -> None:
    text = """g (float[B, T, 4] past, float[B, S, 4] step, int64[B] at) => (float[B, T, 4] y) {
      y = TensorScatter<axis = 1>(past, step, at)
    }"""
    model = compile_onnx(tmp_path, parse_onnx(text, 24)).model
    table = tercet("check", model, "--dim=T=9", "--dim=S=6", "--donate=past=y")
    assert set(list_results(table)) == {"exact"}


def test_unspecified_elements_are_not_a_pass(check: Checker) -> None:
    model = """func.func @main() -> tensor<4xf32> {
      %y = tensor.empty() : tensor<4xf32>
      return %y : tensor<4xf32>
    }"""
    assert check.doubt("UNDECIDED", model) == ["UNDECIDED"]


def test_a_branch_on_an_inexact_sum_may_go_either_way(check: Checker) -> None:
    text = """g (float[N] x) => (float y) {{
      total = ReduceSum<keepdims = 0>(x)
      limit = Constant<value_float = {}>()
      big = Greater(total, limit)
      y = If(big) <then_branch = t () => (float a) {{ a = Constant<value_float = 1.0>() }},
                   else_branch = e () => (float b) {{ b = Constant<value_float = 2.0>() }}>
    }}"""
    x = np.concatenate([normal(50), -normal(50)])
    model, other = parse_onnx(text.format(1e-5)), parse_onnx(text.format(-1e-5))
    assert check.doubt("UNDECIDED", model, x, device=other) == ["UNDECIDED"]


TAIL = """g (float[N] x) => (float[N] same, float[M] y) {{
  same = Identity(x)
  starts = Constant<value_ints = [10]>()
  ends = Constant<value_ints = [1000]>()
  tail = Slice(x, starts, ends)
  y = {}(tail)
}}"""


def test_an_empty_output_decides_nothing(check: Checker) -> None:
    model, wrong = parse_onnx(TAIL.format("Abs")), parse_onnx(TAIL.format("Neg"))
    assert check.doubt("empty", model, device=wrong) == ["exact", "empty"]
    with pytest.raises(Refused, match="elements are wrong"):
        check(model, "--dim=N=20", device=wrong)


def test_an_output_that_is_declared_empty_cannot_be_wrong(check: Checker) -> None:
    model = parse_onnx("g (float[0, N] x) => (float[0, N] y) { y = Neg(x) }")
    assert list_results(check(model)) == ["exact"]


def test_generated_inputs_that_give_only_nan_decide_nothing(check: Checker) -> None:
    text = """g (float[N] x) => (float[N] y) {{
      limit = Constant<value_float = 100.0>()
      excess = Sub(x, limit)
      y = {}(excess)
    }}"""
    model, wrong = parse_onnx(text.format("Sqrt")), parse_onnx(text.format("Log"))
    assert set(check.doubt("UNDECIDED", model, device=wrong)) == {"UNDECIDED"}


def test_the_reference_alone_does_not_pass_an_artifact(check: Checker) -> None:
    with pytest.raises(Undecided, match="the reference runs no artifact"):
        check(sum_from(0), "--device=reference", device=sum_from(1))


def test_the_harness_requires_a_verdict(tmp_path: Path) -> None:
    program = compile_onnx(tmp_path, sum_from(0))
    x = np.ones((1, 100_000), np.float32)
    x[0, :64], x[0, -64:] = 2**24, -(2**24)
    with pytest.raises(Undecided):
        check_files(program.model, [write_tensor(tmp_path / "x", x)], "--device=cpu")
    with pytest.raises(Undecided):
        program(x, flags=["--device=cpu"])
    assert program(x, flags=["--device=cpu"], may_be_undecided=True)[0].shape == (1,)


def test_the_harness_requires_its_devices(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    program = compile_onnx(tmp_path, sum_from(0))
    monkeypatch.setenv("TERCET_VULKAN_LOADER", str(tmp_path / "absent.so"))
    require_devices.cache_clear()
    with pytest.raises(AssertionError, match="no vulkan"):
        program(normal(2, 3))
    table = tercet("check", program.model, "--artifact", program.artifact)
    assert "not checked: the code for vulkan" in table


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--dim=Q=1", "no input has a dynamic dimension 'Q'; the model has 'N', 'R'"),
        ("--dim=R=2", "dimension 'R' is 2, but 1 in input 'x'"),
        ("--device=cpu,reference", "list it alone"),
        ("--device=tpu", "the devices are: cpu, vulkan, hopper, hopper-sim, reference"),
    ],
)
def test_refusals(check: Checker, flag: str, message: str) -> None:
    with pytest.raises(Refused, match=message):
        check(sum_from(0), normal(1, 3), flag)


def test_an_artifact_of_another_signature_is_refused(check: Checker) -> None:
    with pytest.raises(Refused, match="not the model's"):
        check(sum_from(0), device=parse_onnx(LOOKUP.format("ids")))
