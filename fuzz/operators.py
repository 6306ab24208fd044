"""Compares random forms of single operators with ONNX Runtime.

The exit status is 1 if Tercet gives other results, or refuses a form that ONNX Runtime runs.
"""

import argparse
import sys
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import tercet
from fuzz.operator_forms import Form, Forms

TOLERANCE = 1e-4


def build(form: Form, is_dynamic: bool) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    """Gives the model and its inputs."""
    given = {i: np.array(value) for i, value in enumerate(form.inputs) if value is not None}
    inputs = {f"x{i}": value for i, value in given.items() if i not in form.weights}
    domain, _, name = form.operator.rpartition(".")
    node = helper.make_node(
        name, [f"x{i}" * (i in given) for i in range(max(given) + 1)], form.outputs, domain=domain
    )
    node.attribute.extend(
        helper.make_attribute(key, value)
        for key, value in form.attributes.items()
        if value is not None
    )
    graph = helper.make_graph(
        [node],
        name,
        [
            helper.make_tensor_value_info(
                key,
                helper.np_dtype_to_tensor_dtype(value.dtype),
                [None] * value.ndim if is_dynamic and value.ndim > 1 else value.shape,
            )
            for key, value in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(key) for key in form.outputs if key],
        [numpy_helper.from_array(given[i], f"x{i}") for i in form.weights if i in given],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


def try_form(form: Form, is_dynamic: bool, device: str) -> str:
    model, inputs = build(form, is_dynamic)
    exact = onnxruntime.SessionOptions()
    # Its sums of two byte products otherwise saturate on a CPU without VNNI.
    exact.add_session_config_entry("session.x64quantprecision", "1")
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), exact)
        expected = session.run(None, inputs)
    except Exception:  # Its errors have no narrower base.
        return "not run by ONNX Runtime"
    try:
        outputs = tercet.compile(model, device=device)(**inputs)
        for i, pair in enumerate(zip(outputs, expected, strict=True)):
            got, wanted = (np.where(form.specified.get(i, True), y, 0) for y in pair)
            np.testing.assert_allclose(got, wanted, TOLERANCE, TOLERANCE, strict=True)
    except (AssertionError, tercet.Error) as failure:
        print(onnx.printer.to_text(model.graph.node[0]), f"dynamic: {is_dynamic}")
        print([None if value is None else value.shape for value in form.inputs])
        print(*str(failure).strip().splitlines()[:4], sep="\n", flush=True)
        return "failed"
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./bazelw run //fuzz:operators --", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a part of an operator's name")
    parser.add_argument("--runs", type=int, default=30, help="for each family of operators")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    forms, counts = Forms(options.seed), Counter[tuple[str, str]]()
    for make in forms.makers * options.runs:
        form, is_dynamic = make(), forms.pick(False, True)
        if options.filter in form.operator:
            counts[form.operator, try_form(form, is_dynamic, options.device)] += 1
    for (operator, outcome), count in sorted(counts.items()):
        print(f"{operator}: {count} {outcome}")
    return int(not counts or any(outcome == "failed" for _, outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
