"""A softmax between two matmuls, which is one kernel."""

import json

import numpy as np
import pytest

from conformance.harness.programs import (
    Refused,
    assert_outputs,
    compile_onnx,
    name_inputs,
    normal,
    parse_onnx,
    run_files,
    tercet,
)
from conformance.harness.tensor_files import write_tensor

NUMPY = {"float": np.float32, "float16": np.float16}
# Without the flag, a GPU stores scores that are as few as these.
ONE_LAUNCH = "--disable=stored-scores"
EITHER = pytest.mark.parametrize("flags", [(), (ONE_LAUNCH,)], ids=["parts", "one-launch"])


def attention(depth, width, element="float", more=""):
    """Heads are split from rows and merged again, as exporters write it."""
    return parse_onnx(
        f"""attention ({element}[M, H, {depth}] q, {element}[N, H, {depth}] k,
                       {element}[N, H, {width}] v, {element}[M, N] mask)
            => ({element}[M, H, {width}] y {more}) {{
          queries = Transpose<perm = [1, 0, 2]>(q)
          keys = Transpose<perm = [1, 2, 0]>(k)
          values = Transpose<perm = [1, 0, 2]>(v)
          scores = MatMul(queries, keys)
          masked = Add(scores, mask)
          shares = Softmax(masked)
          mixed = MatMul(shares, values)
          y = Transpose<perm = [1, 0, 2]>(mixed)
        }}"""
    )


def draw(heads, m, n, depth, width, element="float"):
    causal = np.triu(np.full((m, n), -np.inf), 1 + max(n - m, 0))
    inputs = normal(m, heads, depth) / 4, -normal(n, heads, depth), normal(n, heads, width), causal
    return [value.astype(NUMPY[element]) for value in inputs]


def attend(q, k, v, mask):
    scores = np.einsum("mhd,nhd->hmn", q.astype(float), k.astype(float)) + mask
    powers = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    shares = powers / powers.sum(-1, keepdims=True)
    return np.einsum("hmn,nhw->mhw", shares, v).astype(q.dtype)


def list_kernels(program):
    return tercet("inspect", program.artifact)


@EITHER
@pytest.mark.parametrize(("depth", "width"), [(32, 64), (5, 3), (24, 130)])
def test_on_every_device(tmp_path, depth, width, flags):
    program = compile_onnx(tmp_path, attention(depth, width), *flags)
    assert "_attention_" in list_kernels(program)
    for sizes in (
        (2, 1, 1),
        (3, 1, 70),
        (2, 19, 37),
        (1, 35, 131),
        (2, 9, 0),
        (0, 2, 2),
        (2, 0, 3),
        (2, 3, 0),
    ):
        inputs = draw(*sizes, depth, width)
        assert_outputs(program(*inputs), [attend(*inputs)])


@pytest.mark.parametrize("flags", [(), ("--disable=flash-attention",)])
def test_halves_keep_their_tensor_cores(tmp_path, flags):
    program = compile_onnx(tmp_path, attention(32, 32, "float16"), *flags)
    assert "wgmma of f16, then a block for each row, then wgmma of f16" in list_kernels(program)
    for keys in 40, 0:
        inputs = draw(2, 20, keys, 32, 32, "float16")
        assert_outputs(program(*inputs), [attend(*inputs)], atol=1e-2)


def test_halves_in_one_launch(tmp_path):
    program = compile_onnx(
        tmp_path, attention(32, 32, "float16"), ONE_LAUNCH, "--disable=flash-attention"
    )
    assert "(hopper: one launch)" in list_kernels(program)
    inputs = draw(2, 20, 70, 32, 32, "float16")
    assert_outputs(program(*inputs), [attend(*inputs)], atol=1e-2)


@EITHER
def test_a_row_that_is_all_masked_is_nan_and_spoils_no_other(tmp_path, flags):
    inputs = draw(2, 9, 20, 16, 16)
    inputs[3][4] = -np.inf
    (y,) = compile_onnx(tmp_path, attention(16, 16), *flags)(*inputs)
    assert np.isnan(y[4]).all()
    inputs[3][4] = 0
    assert_outputs([np.delete(y, 4, 0)], [np.delete(attend(*inputs), 4, 0)])


def test_a_mask_that_looks_its_positions_up(tmp_path):
    """As transformers writes it for packed sequences."""
    model = parse_onnx("""g (float[B, H, M, 8] q, float[B, H, 8, N] k, float[B, H, N, 8] v,
        int64[A] places, int64[M, N] picks, int64[M, 1] ends) => (y, positions) {
      hidden = Constant<value_float = -1e30>()
      positions = Abs(places)
      picked = Gather(positions, picks)
      seen = LessOrEqual(picked, ends)
      scores = MatMul(q, k)
      masked = Where(seen, scores, hidden)
      shares = Softmax(masked)
      y = MatMul(shares, v)
    }""")
    program = compile_onnx(tmp_path, model)
    assert "_attention_" in list_kernels(program)
    q, k, v, _ = draw(2, 9, 70, 8, 8)
    places, picks, ends = (
        -np.arange(5),
        np.arange(630).reshape(9, 70) ** 2 % 5,
        np.arange(9)[:, None] % 5,
    )
    factors = q.swapaxes(0, 1), k.transpose(1, 2, 0), v.swapaxes(0, 1)
    y, _ = program(*(each[None] for each in factors), places, picks, ends)
    expected = attend(q, k, v, np.where(picks <= ends, 0, -np.inf))
    assert_outputs([y[0].swapaxes(0, 1)], [expected])


@pytest.mark.parametrize("keys", [200, 3000])
def test_few_queries_with_the_keys_split(tmp_path, keys):
    """Whole splits are masked, or far below another. The values are near the largest f32."""
    program = compile_onnx(tmp_path, attention(8, 8))
    assert "split keys" in list_kernels(program)
    q, k, v, mask = draw(1, 8, keys, 8, 8)
    mask[:] = 0
    mask[0, :150] = mask[1, 3:] = mask[2] = -np.inf
    mask[3], mask[4, -1], mask[5, :100] = np.arange(-keys, 0), 1e30, np.finfo(np.float32).min
    mask[6, 130] = np.nan
    v[:, :, 0] = 3e38
    with np.errstate(invalid="ignore"):
        expected = attend(q, k, v, mask)
    assert np.isnan(expected).any(axis=(1, 2)).nonzero()[0].tolist() == [2, 6]
    assert_outputs(program(q, k, v, mask), [expected])


def test_the_largest_score_may_come_at_any_place(tmp_path):
    """A running sum must survive masked keys before it, and a maximum that leaps."""
    q, k, v, mask = draw(1, 12, 200, 8, 8)
    mask[:] = 0
    mask[0, :150] = mask[1, 3:] = mask[2, ::2] = -np.inf
    mask[3], mask[4] = np.arange(200), -np.arange(200)
    mask[5, 199] = mask[6, 0] = mask[7, 64] = 1e30
    mask[8, :100] = np.finfo(np.float32).min
    mask[9, 130], mask[10, 70] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        expected = attend(q, k, v, mask)
    assert np.isnan(expected).any(axis=(1, 2)).nonzero()[0].tolist() == [9, 10]
    assert_outputs(
        compile_onnx(tmp_path, attention(8, 8), ONE_LAUNCH)(q, k, v, mask), [expected], atol=1e-4
    )


def test_subnormal_values_are_kept(tmp_path):
    q, k, v, mask = draw(1, 10, 128, 8, 8)
    q[:], v[:], mask[:] = 0, 2.0**-135, 0
    (y,) = compile_onnx(tmp_path, attention(8, 8), ONE_LAUNCH)(q, k, v, mask)
    assert (y == 2.0**-135).all()


def test_shares_that_are_returned_too_are_not_fuseded(tmp_path):
    program = compile_onnx(tmp_path, attention(8, 8, more=", float[H, M, N] shares"))
    assert "_attention_" not in list_kernels(program)
    inputs = draw(2, 7, 9, 8, 8)
    assert_outputs(program(*inputs)[:1], [attend(*inputs)])


@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@pytest.mark.parametrize(("element", "depth", "width"), [("float", 64, 128), ("float16", 24, 80)])
def test_threads_change_no_bit(tmp_path, cpu, element, depth, width):
    (model := tmp_path / "model.onnx").write_bytes(
        attention(depth, width, element).SerializeToString()
    )
    tercet("compile", model, "-o", tmp_path / "fused.tct", "--cpu", cpu)
    for i, sizes in enumerate(
        [(1, 431, 613), (5, 53, 130), (2, 6, 1500), (3, 7, 700), (1, 1, 9000)]
    ):
        inputs = draw(*sizes, depth, width, element)
        files = [write_tensor(tmp_path / f"{i}-{j}", value) for j, value in enumerate(inputs)]
        alone, shared = (
            run_files(
                tmp_path / "fused.tct", files, tmp_path / f"{i}on{threads}", f"--threads={threads}"
            )
            for threads in (1, 3)
        )
        assert_outputs(alone, [attend(*inputs)], atol=1e-5 if element == "float" else 1e-2)
        assert_outputs(shared, alone, 0, 0)


@pytest.mark.parametrize("queries", [2, 60])
@np.errstate(invalid="ignore", over="ignore")
def test_masked_keys_count_as_the_program_says(tmp_path, queries):
    """Keys are left out only where that changes nothing, whatever the blocks and parts."""
    (model := tmp_path / "model.onnx").write_bytes(attention(8, 8).SerializeToString())
    tercet("compile", model, "-o", artifact := tmp_path / "model.tct")
    keys = np.arange(1300)
    masks = [
        np.where(abs(keys - 20 * np.arange(queries)[:, None]) < 90, 0, hidden)
        for hidden in (-np.inf, np.finfo(np.float32).min, -1e4, -20)
    ]
    masks += [np.where(keys % 600 == 599, 0, -np.inf), -np.inf, np.finfo(np.float32).min / 2]
    calls = [
        [*draw(1, queries, 1300, 8, 8)[:3], np.zeros((queries, 1300), np.float32)]
        for _ in range(11)
    ]
    for inputs, mask in zip(calls, [*masks, masks[0], masks[0], masks[2], masks[2]], strict=True):
        inputs[3][:] = mask
    calls[7][1][1290, 0, 3] = np.nan
    calls[8][2][1290, 0, 3] = np.inf
    # A masked key that wins all the same, by its product with some queries.
    calls[9][1][1290] = calls[9][0][1] * 1e6
    calls[10][0][1] = calls[10][1][1290] * 1e5
    for i, inputs in enumerate(calls):
        files = [write_tensor(tmp_path / f"{i}-{j}", value) for j, value in enumerate(inputs)]
        assert_outputs(
            run_files(artifact, files, tmp_path / f"out{i}"), [attend(*inputs)], atol=1e-4
        )


@pytest.mark.parametrize("queries", [2, 700])
@np.errstate(invalid="ignore")
def test_computed_masks_that_treat_a_block_of_keys_alike(tmp_path, queries):
    """A test of positions is made once for such a block, but not where positions wrap around."""
    model = parse_onnx(
        """g (float[1, 1, M, 8] q, float[1, 1, N, 8] k, float[1, 1, N, 8] v, int64 shift,
              int64 low, int64 high) => (y)
        <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
          m = Shape<start = 2, end = 3>(q)
          n = Shape<start = 2, end = 3>(k)
          rows = Squeeze(m)
          columns = Squeeze(n)
          counted = Range(zero, rows, one)
          queries = Unsqueeze(counted, last)
          keys = Range(zero, columns, one)
          moved = Add(keys, shift)
          distance = Sub(moved, queries)
          above = GreaterOrEqual(distance, low)
          below = LessOrEqual(distance, high)
          mask = And(above, below)
          y = Attention<scale = 1.0>(q, k, v, mask)
        }""",
        23,
    )
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    tercet("compile", path, "-o", artifact := tmp_path / "model.tct")
    q, k, v, _ = draw(1, queries, 1700, 8, 8)
    most = np.iinfo(np.int64).max
    tests = [(0, -9999, 0), (0, 0, 600), (0, -9999, 9999), (0, 1100, 1101)]
    tests += [(most - 900, -most + 10, most - 10), (most - 900, 0, most)]
    for i, (shift, low, high) in enumerate(tests):
        distance = np.arange(1700) + shift - np.arange(queries)[:, None]
        live = (low <= distance) & (distance <= high)
        # Attention gives zeros for a row that has no key.
        expected = np.nan_to_num(attend(q, k, v, np.where(live, 0, -np.inf)))
        inputs = [x.reshape(1, 1, -1, 8) for x in (q, k, v)] + [*np.int64([shift, low, high])]
        files = [write_tensor(tmp_path / f"{i}-{j}", value) for j, value in enumerate(inputs)]
        actual = run_files(artifact, files, tmp_path / f"out{i}")
        assert_outputs(actual, [expected.reshape(1, 1, -1, 8)], atol=1e-4)


MASKS = {
    "is_causal": "y = Attention<is_causal = 1>(q, k, v)",
    "a triangle": """square = Concat<axis = 0>(length, length)
        lowest = ConstantOfShape<value = float[1] {-3e38}>(square)
        mask = Trilu(lowest, one)
        y = Attention(q, k, v, mask)""",
    "positions and padding": """count = Squeeze(length)
        keys = Range(zero, count, one)
        queries = Unsqueeze(keys, last)
        past = LessOrEqual(keys, queries)
        present = Cast<to = 9>(padding)
        mask = And(past, present)
        y = Attention(q, k, v, mask)""",
    "two layers": """square = Concat<axis = 0>(length, length)
        ones = ConstantOfShape<value = bool[1] {1}>(square)
        mask = Trilu<upper = 0>(ones)
        x = Attention(q, k, v, mask)
        y = Attention(x, k, v, mask)""",
}


@pytest.mark.parametrize("mask", MASKS)
def test_memory_is_linear_in_the_sequence(tmp_path, mask):
    model = parse_onnx(
        f"""g (float[1, 1, N, 8] q, float[1, 1, N, 8] k, float[1, 1, N, 8] v,
               int64[N] padding) => (y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] last = {{1}}> {{
          length = Shape(padding)
          {MASKS[mask]}
        }}""",
        23,
    )
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    report = json.loads(tercet("bench", path, "--dim=N=3000", "--calls=1", "--profile", "--json"))
    assert report["peak_bytes"] < 3000 * 200


def test_no_tensor_of_scores_is_made(tmp_path):
    (model := tmp_path / "model.onnx").write_bytes(attention(8, 8).SerializeToString())
    inputs = draw(4, 500, 500, 8, 8)
    files = [write_tensor(tmp_path / str(i), value) for i, value in enumerate(inputs)]
    report = json.loads(
        tercet("bench", model, *name_inputs(files), "--calls=1", "--profile", "--json")
    )
    assert report["peak_bytes"] == inputs[0].nbytes


def test_a_gpu_stores_no_scores_of_a_long_sequence(tmp_path):
    """The parts would sum in another order."""
    (model := tmp_path / "model.onnx").write_bytes(attention(4, 4).SerializeToString())
    inputs = draw(17, 500, 500, 4, 4)
    files = [write_tensor(tmp_path / str(i), value) for i, value in enumerate(inputs)]
    usual, whole, parts = (
        run_files(model, files, tmp_path / str(name), "--device=vulkan", *flags)[0]
        for name, flags in zip("abc", [(), (ONE_LAUNCH,), ("--disable=attention",)], strict=True)
    )
    assert_outputs([usual], [attend(*inputs)])
    assert (usual == whole).all() and (usual != parts).any()


CACHED = """step (float[B, 6, T, 16] q, float[B, 2, C, 16] k, float[B, 2, C, 16] v,
    float[T, L] mask) => (float[B, T, 6, 16] y)
    <int64 zero = {0}, int64 one = {1}, int64[1] two = {2}, int64[5] three = {1, 1, 3, 1, 1},
     int64[4] heads = {0, 6, -1, 16}> {
  shape = Shape(mask)
  length = Gather(shape, one)
  filled = Range(zero, length, one)
  REPEATS
  keys = Transpose<perm = [0, 1, 3, 2]>(k4)
  scores = MatMul(q, keys)
  masked = Add(scores, mask)
  shares = Softmax(masked)
  mixed = MatMul(shares, v4)
  y = Transpose<perm = [0, 2, 1, 3]>(mixed)
}""".replace(
    "REPEATS",
    "".join(
        f"""{x}1 = Gather<axis = 2>({x}, filled)
    {x}2 = Unsqueeze({x}1, two)
    {x}3 = Expand({x}2, three)
    {x}4 = Reshape({x}3, heads)
    """
        for x in "kv"
    ),
)


@pytest.mark.parametrize("flags", [(), (ONE_LAUNCH,), ("--disable=attention",)])
def test_shared_heads_read_the_filled_part_of_a_cache_in_place(tmp_path, flags):
    program = compile_onnx(tmp_path, parse_onnx(CACHED), *flags)
    assert "_elementwise_" not in list_kernels(program)
    for batch, tokens, length, capacity in (1, 1, 70, 200), (2, 7, 19, 19), (1, 30, 30, 33):
        q, mask = normal(batch, 6, tokens, 16) / 4, normal(tokens, length)
        k, v = normal(2, batch, 2, capacity, 16)
        # What lies past the end is not read.
        k[:, :, length:] = v[:, :, length:] = np.nan
        keys, values = (np.repeat(x[:, :, :length], 3, 1).swapaxes(1, 2) for x in (k, v))
        expected = list(map(attend, q.swapaxes(1, 2), keys, values, [mask] * batch))
        assert_outputs(program(q, k, v, mask), [np.array(expected)])
    with pytest.raises(Refused, match="index 33 is out of range for size 33"):
        program(q, k, v, normal(30, 34))
