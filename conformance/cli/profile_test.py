"""`tercet bench` by layer: its table, its trace and its page."""

import json
from html.parser import HTMLParser

import onnx
import pytest
from onnx import numpy_helper

from conformance.harness.programs import Refused, normal, parse_onnx, tercet

HOSTILE = "<script>alert('&amp;')</script>"


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    """Two matmuls that share a kernel, after a gather from a large table."""
    model = parse_onnx("""g (int64[N] ids) => (float[N, 32] y) {
      x = Gather(table, ids) p = MatMul(x, v) h = Relu(p) q = MatMul(h, w) y = Relu(q)
    }""")
    for node, name in zip(model.graph.node, ["look", "first", "relu", HOSTILE, ""], strict=True):
        node.name = name
    weights = {"table": normal(1000, 32), "v": normal(32, 32), "w": 2 * normal(32, 32)}
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, path := tmp_path_factory.mktemp("model") / "model.onnx")
    tercet("compile", path, "-o", path.with_suffix(".tct"))
    return path.with_suffix(".tct")


def test_layers_have_their_nodes_and_their_work(artifact):
    report = json.loads(tercet("bench", artifact, "--dim=N=10", "--calls=2", "--profile", "--json"))
    look, first, second = sorted(report["layers"], key=lambda layer: layer["layer"])
    assert first["nodes"] == ['node "first" (MatMul)', 'node "relu" (Relu)']
    assert first["kernel"] == second["kernel"] and len(report["kernels"]) == 2
    assert first["launches_per_call"] == 1 and first["path"].startswith("tiles")
    assert first["flops_per_call"] == 2 * 10 * 32 * 32 + 10 * 32
    assert first["bytes_per_call"] == 4 * (10 * 32 + 32 * 32 + 10 * 32)
    # A gather reads only the rows that it takes.
    assert look["bytes_per_call"] == 8 * 10 + 2 * 4 * 10 * 32
    assert min(report["limits"].values()) > 0


def test_generated_sizes_are_shown(artifact):
    assert "sizes   N=1;" in tercet("bench", artifact, "--calls=1")
    with pytest.raises(Refused, match="no input has a dynamic dimension 'M'"):
        tercet("bench", artifact, "--dim=M=3")


def test_a_trace_names_nodes(artifact, tmp_path):
    tercet("bench", artifact, "--calls=1", "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    _, first, _ = (event for event in events if event["ph"] == "X")
    assert first["name"] == 'node "first" (MatMul)' and first["args"]["path"].startswith("tiles")
    assert first["args"]["flops_per_second"] > 0


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_names_as_text(artifact, tmp_path):
    tercet("bench", artifact, "--calls=1", "--report", tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text())
    assert HOSTILE in page.text and "script" not in page.tags
    assert not page.attributes & {"src", "href"}
    assert [page.tags.count(tag) for tag in ("tr", "svg", "circle", "rect")] == [4, 3, 2, 6]


def test_the_report_never_replaces_the_artifact(artifact):
    with pytest.raises(Refused, match="would replace the artifact"):
        tercet("bench", artifact, "--report", artifact)
