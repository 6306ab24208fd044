"""What the compiler makes of a model: which kernels, and what it knows of them."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from conformance.harness.programs import (
    REQUIRED_DEVICES,
    Refused,
    compile_onnx,
    normal,
    parse_onnx,
    run_files,
    tercet,
)
from conformance.harness.tensor_files import write_tensor


def inspect(directory, model):
    model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, directory / "m.onnx")
    tercet("compile", directory / "m.onnx", "-o", directory / "m.tct")
    return json.loads(tercet("inspect", directory / "m.tct", "--json"))


def add_weights(model, **weights):
    model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def make_decoder(layers):
    """Its attention checks the positions that it rotates by."""
    caches = "".join(f", float[1, 2, P, 16] k{i}, float[1, 2, P, 16] v{i}" for i in range(layers))
    nodes = "".join(
        f"""p{i} = MatMul(x{i}, w{i})
        [attention{i}] x{i + 1}, nk{i}, nv{i} = com.microsoft.GroupQueryAttention
            <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
            (p{i}, "", "", k{i}, v{i}, last, total, cosines, sines)
        """
        for i in range(layers)
    )
    results = "".join(f", nk{i}, nv{i}" for i in range(layers))
    model = parse_onnx(
        f"""g (float[1, S, 64] x0, int32[1] last, int32 total {caches})
            => (x{layers} {results}) {{ {nodes} }}"""
    )
    weights = {f"w{i}": normal(64, 128) + i for i in range(layers)}
    return add_weights(model, cosines=normal(32, 8), sines=-normal(32, 8), **weights)


def test_more_layers_take_no_more_kernels(tmp_path):
    few, many = (inspect(tmp_path, make_decoder(layers))["kernels"] for layers in (3, 30))
    assert many == few


@pytest.mark.parametrize("device", [*REQUIRED_DEVICES, "vulkan,hopper-sim"])
def test_one_kernel_blames_each_of_its_nodes(tmp_path, device):
    model = parse_onnx(
        """g (float[5, 3] x, int64[N] i, int64[N] j, int64[N] k) => (a, b, c) {
          [first] a = Gather(x, i)
          [second] b = Gather(x, j)
          [third] c = Gather(x, k)
        }"""
    )
    flags = ["--split=pipeline", f"--device={device}"] if "," in device else []
    program = compile_onnx(tmp_path, model, *flags)
    assert len(json.loads(tercet("inspect", program.artifact, "--json"))["kernels"]) == 1
    for bad, node in enumerate(["first", "second", "third"]):
        inputs = [normal(5, 3), *(np.array([1, 8 if i == bad else 2]) for i in range(3))]
        files = [write_tensor(tmp_path / str(i), value) for i, value in enumerate(inputs)]
        with pytest.raises(Refused, match=f'"{node}".*index 8'):
            run_files(program.artifact, files, tmp_path / "out", f"--device={device}")


POSITIONS = """shape = Shape(scores)
    n = Gather(shape, last)
    keys = Range(zero, n, one)
    queries = Unsqueeze(keys, second)
"""
BAND = np.tri(9, dtype=bool)
CONSTANTS = {
    "zero": np.array(0),
    "one": np.array(1),
    "last": np.array(-1),
    "second": np.array([1]),
    "nothing": np.array(0, np.float32),
    "unity": np.array(1, np.float32),
    "never": np.array(-np.inf, np.float32),
    "least": np.array(np.finfo(np.float32).min),
}


@pytest.mark.parametrize(
    ("length", "nodes", "weights", "mask"),
    [
        (
            "N",
            POSITIONS + "late = Greater(keys, queries)\nmasked = Where(late, never, scores)",
            {},
            "causal",
        ),
        (
            "N",
            POSITIONS
            + """early = LessOrEqual(keys, queries)
            distance = Sub(queries, keys)
            near = Less(distance, span)
            kept = And(early, near)
            bias = Where(kept, nothing, least)
            masked = Add(scores, bias)""",
            {"span": np.array(4)},
            "causal+window",
        ),
        (
            "N",
            POSITIONS
            + """filled = Less(keys, used)
            flags = Cast<to = 1>(filled)
            inverse = Sub(unity, flags)
            bias = Mul(inverse, least)
            masked = Add(scores, bias)""",
            {},
            "length",
        ),
        (
            "N",
            """shape = Shape<start = 1>(scores)
            full = Expand(never, shape)
            bias = Trilu(full, one)
            masked = Add(scores, bias)""",
            {},
            "causal",
        ),
        (9, "masked = Where(band, scores, least)", {"band": BAND}, "causal"),
        (
            9,
            "masked = Add(scores, band)",
            {"band": np.where(BAND & ~np.tri(9, k=-3, dtype=bool), 0, -np.inf).astype(np.float32)},
            "causal+window",
        ),
        (9, "masked = Add(scores, band)", {"band": BAND.astype(np.float32)}, "unknown"),
        (
            "N",
            POSITIONS + "own = Equal(keys, queries)\nmasked = Where(own, never, scores)",
            {},
            "unknown",
        ),
        (
            "N",
            POSITIONS + "late = Greater(keys, queries)\nmasked = Where(late, nothing, scores)",
            {},
            "unknown",
        ),
        ("N", "masked = Identity(scores)", {}, "unknown"),
    ],
)
def test_the_mask_of_attention_as_exporters_spell_it(tmp_path, length, nodes, weights, mask):
    model = parse_onnx(
        f"""g (float[H, {length}, 8] q, float[H, 8, {length}] k, float[H, {length}, 8] v,
               int64 used) => (y) {{
          scores = MatMul(q, k)
          {nodes}
          shares = Softmax(masked)
          y = MatMul(shares, v)
        }}"""
    )
    assert list_masks(inspect(tmp_path, add_weights(model, **CONSTANTS, **weights))) == [mask]


def list_masks(report):
    return re.findall(r"mask=(\S+)", "\n".join(report["targets"][0]["configurations"]))


@pytest.mark.parametrize(
    ("node", "mask"),
    [
        ("Attention<is_causal = 1>(q, k, v)", "causal"),
        ('Attention(q, k, v, "", "", "", used)', "length"),
    ],
)
def test_the_mask_of_onnx_attention(tmp_path, node, mask):
    text = f"""g (float[B, 4, S, 8] q, float[B, 4, N, 8] k, float[B, 4, N, 8] v, int64[B] used)
        => (y) {{ y = {node} }}"""
    assert list_masks(inspect(tmp_path, parse_onnx(text, 24))) == [mask]


@pytest.mark.parametrize(
    ("attribute", "mask"),
    [("", "causal+length"), (", local_window_size = 5", "causal+window+length")],
)
def test_the_mask_of_group_query_attention(tmp_path, attribute, mask):
    model = parse_onnx(
        f"""g (float[B, S, 128] x, float[B, 2, P, 16] k, float[B, 2, P, 16] v, int32[B] last,
               int32 total) => (y, nk, nv) {{
          y, nk, nv = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2{attribute}>
              (x, "", "", k, v, last, total)
        }}"""
    )
    assert list_masks(inspect(tmp_path, model)) == [mask]
