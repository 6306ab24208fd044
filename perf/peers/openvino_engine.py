"""OpenVINO, which reads ONNX."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from perf.peers.engines import Inputs


class OpenVino:
    def __init__(self, model: Path, threads: int) -> None:
        import openvino

        self.openvino, core = openvino, openvino.Core()
        graph = core.read_model(model)
        is_bf16 = any(port.element_type == openvino.Type.bf16 for port in graph.inputs)
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.model = core.compile_model(
            graph,
            "CPU",
            {
                "PERFORMANCE_HINT": "LATENCY",
                "INFERENCE_NUM_THREADS": threads,
                # It would bind the calling thread to one CPU, for the other engines too.
                "ENABLE_CPU_PINNING": False,
                # By default it lowers f32 to bf16 where that is fast, and activations to int8.
                "INFERENCE_PRECISION_HINT": "bf16" if is_bf16 and has_bf16 else "f32",
                "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
            },
        )
        self.request = self.model.create_infer_request()

    def borrow(self, array: np.ndarray) -> Any:
        if array.dtype == ml_dtypes.bfloat16:
            return self.openvino.Tensor(array.view(np.uint16), array.shape, self.openvino.Type.bf16)
        return self.openvino.Tensor(array, shared_memory=True)

    def prepare(self, inputs: Inputs) -> Callable[[], object]:
        self.borrowed = inputs
        for name, array in inputs.items():
            self.request.set_tensor(name, self.borrow(array))
        return lambda: self.request.infer(share_outputs=True)

    def run(self, inputs: Inputs) -> list[np.ndarray]:
        self.prepare(inputs)()
        return [
            tensor.data.view(ml_dtypes.bfloat16).copy()
            if tensor.element_type == self.openvino.Type.bf16
            else tensor.data.copy()
            for tensor in self.request.output_tensors
        ]
