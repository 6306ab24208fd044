"""The part of ONNX Runtime's interface that most scripts use."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tercet._command import devices
from tercet._compiling import compile
from tercet._model import Parameter
from tercet._native import Error

DEVICES = {
    "CPUExecutionProvider": "cpu",
    "CUDAExecutionProvider": "hopper",
    "TensorrtExecutionProvider": "hopper",
    "WebGpuExecutionProvider": "vulkan",
}


@dataclass(frozen=True)
class NodeArg:
    name: str
    # Such as "tensor(float)".
    type: str
    shape: list[int | str | None]


def describe(parameter: Parameter) -> NodeArg:
    import onnx

    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(parameter.dtype))
    return NodeArg(parameter.name, f"tensor({name.lower()})", list(parameter.shape))


def choose_provider(providers: Sequence[Any]) -> str:
    """The first that this machine has. One of Tercet's own devices is a provider too."""
    names = [each if isinstance(each, str) else each[0] for each in providers]
    if names[0] == "CPUExecutionProvider":
        return str(names[0])
    present = {form for name in devices() for form in (name, name.partition(":")[0])}
    usable = [str(name) for name in names if DEVICES.get(name, name) in present]
    if not usable:
        raise Error(f"this machine has no device for {', '.join(names)}")
    if usable[0] != names[0]:
        warnings.warn(f"{names[0]} is not available, so {usable[0]} is used", stacklevel=3)
    return usable[0]


class InferenceSession:
    """Compiles an ONNX file, or its bytes. Of `sess_options`, only the thread count matters."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Any = None,
    ) -> None:
        source: object = path_or_bytes
        if isinstance(path_or_bytes, bytes):
            import onnx

            source = onnx.load_model_from_string(path_or_bytes)
        self._provider = choose_provider(providers or ["CPUExecutionProvider"])
        self.model = compile(
            source,
            device=DEVICES.get(self._provider, self._provider),
            threads=getattr(sess_options, "intra_op_num_threads", 0),
        )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: Any = None,
    ) -> list[np.ndarray]:
        """With no names, it gives all outputs."""
        known = [each.name for each in self.model.outputs]
        for name in output_names or ():
            if name not in known:
                raise Error(f"there is no output {name!r}; expected one of {', '.join(known)}")
        outputs = self.model(input_feed)
        return [outputs[key].numpy() for key in output_names or range(len(known))]

    def get_inputs(self) -> list[NodeArg]:
        return list(map(describe, self.model.inputs))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(describe, self.model.outputs))

    def get_providers(self) -> list[str]:
        return [self._provider]
