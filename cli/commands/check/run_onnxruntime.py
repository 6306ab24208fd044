"""Runs a model on ONNX Runtime, for `tercet check --against onnxruntime`, which holds this file.

Its arguments are the model and a folder. There, request.json names the inputs, which are in
input0.npy and so on, and the values that are wanted. Those go to value0.npy and so on, or else the
file `error` says why not. Without a request, it only tries to import the engine.
"""

import json
import os
import sys
from pathlib import Path


def run(model_path: Path, folder: Path) -> None:
    # It would otherwise report on the model to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnx
    import onnxruntime

    if not (folder / "request.json").exists():
        return
    request = json.loads((folder / "request.json").read_bytes())
    model = onnx.load(model_path, format="protobuf", load_external_data=False)
    declared = {output.name for output in model.graph.output}
    for name in request["values"]:
        if name not in declared:
            model.graph.output.add(name=name)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(model_path.absolute().parent)
    )
    # Its sums of two byte products otherwise saturate on a CPU without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    inputs = {name: np.load(folder / f"input{i}.npy") for i, name in enumerate(request["inputs"])}
    for i, value in enumerate(session.run(request["values"], inputs)):
        np.save(folder / f"value{i}.npy", value)


def main() -> None:
    model, folder = map(Path, sys.argv[1:])
    try:
        run(model, folder)
    except ModuleNotFoundError as error:
        advice = f"{sys.executable} -m pip install onnxruntime onnx"
        (folder / "error").write_text(f"Python has no {error.name}; run `{advice}`", "utf-8")
    except Exception as error:
        (folder / "error").write_text(f"ONNX Runtime failed: {error}", "utf-8")


if __name__ == "__main__":
    main()
