import json
import random

import numpy as np
import onnx

from fuzz.onnx.graph_campaign import find_fault, reduce, write_case
from fuzz.onnx.graphs import Graph


def test_finding_is_cut_down_to_its_node_and_blamed(tmp_path):
    graph = Graph(random.Random(1))
    results = [graph.leaf([(2,), (3,), (4,)], np.float32)]
    for op in ("Abs", "Neg", "Sign", "Relu"):
        results.append(graph.add(op, results[-1]))
    assert find_fault(graph, results[3]) is None
    # It is now as if import had Sign wrong.
    graph.values[results[3]][1] += 1

    write_case(tmp_path, *reduce(graph, results[1:]))
    assert [node.op_type for node in onnx.load(tmp_path / "program.onnx").graph.node] == ["Sign"]
    assert json.loads((tmp_path / "case.json").read_text())["about"].endswith("the stage import.")
