"""ONNX's standard backend interface.

A device is "CPU", "CUDA" for Hopper, or one of Tercet's own names. Other keyword arguments of
`prepare` are those of `tercet.compile`.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

import tercet

# ONNX's test runner passes its own settings along.
_OPTIONS = {"targets", "donate", "threads", "split", "flags"}


def _translate(device: str) -> str:
    kind, _, ordinal = device.partition(":")
    return f"{ {'CPU': 'cpu', 'CUDA': 'hopper'}.get(kind, kind) }:{ordinal or 0}"


@functools.cache
def _list_devices() -> frozenset[str]:
    """Listing starts every driver, and ONNX's test runner asks twice for each of its tests."""
    return frozenset(tercet.devices())


class TercetRep(BackendRep):
    def __init__(self, model: tercet.Model) -> None:
        self.model = model
        self._results = namedtupledict("Outputs", [output.name for output in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` are a list, a mapping by name, or a model's only input."""
        if isinstance(inputs, Mapping):
            outputs = self.model(**inputs)
        else:
            outputs = self.model(*(inputs if isinstance(inputs, Sequence) else [inputs]))
        return self._results(*(output.numpy() for output in outputs))


class TercetBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return _translate(device) in _list_devices()

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except tercet.Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> TercetRep:
        options = {name: value for name, value in kwargs.items() if name in _OPTIONS}
        return TercetRep(tercet.compile(model, device=_translate(device), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype, tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Compiles for the types and shapes of these inputs."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in arrays.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        versions = {node.domain: 1, "": kwargs.get("opset_version", onnx.defs.onnx_opset_version())}
        opsets = [helper.make_opsetid(*each) for each in versions.items()]
        model = helper.make_model(graph, opset_imports=opsets)
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = TercetBackend.is_compatible
prepare = TercetBackend.prepare
run_model = TercetBackend.run_model
run_node = TercetBackend.run_node
supports_device = TercetBackend.supports_device
