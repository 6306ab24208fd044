"""`torch.compile(module, backend="tercet")`. Its `options` are keywords of `tercet.compile`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tercet._compiling import compile
from tercet._model import Model, Outputs
from tercet._native import Error
from tercet._torch.model import Misfit
from tercet._torch.mutations import Bound, mark_dynamic
from tercet._torch.views import Views

# Layers of one class share a graph, and each has weights of its own.
MOST_MODELS = 256
# The places of float arguments, with values spelled so that NaN equals itself and -0 is not 0.
Constants = tuple[tuple[int, str], ...]


def is_weight(node: torch.fx.Node, example: Any) -> bool:
    marks = node.meta.get("tensor_dict", {})
    return isinstance(example, torch.nn.Parameter) or "_dynamo_static_input_type" in marks


def is_float(node: torch.fx.Node) -> bool:
    """Dynamo passes a Python float that it takes to be dynamic as a tensor, and reads that."""
    is_wrapped = getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False)
    return is_wrapped and all(user.target == "item" for user in node.users)


class Floats:
    """Most, such as a layer's epsilon, never change, and many ops take only a constant. So each is
    compiled in until it has had two values."""

    def __init__(self, places: Sequence[int]) -> None:
        self.places = places
        self._first: dict[int, str] = {}
        self._varying: set[int] = set()
        self._may_vary = True

    def list_constant(self, arguments: Sequence[Any]) -> Constants:
        spelled = [(i, float(arguments[i]).hex()) for i in self.places]
        if self._may_vary:
            self._varying |= {i for i, text in spelled if self._first.setdefault(i, text) != text}
        return tuple((i, text) for i, text in spelled if i not in self._varying)

    def stop_varying(self) -> bool:
        """Gives whether any did."""
        had_any, self._varying, self._may_vary = bool(self._varying), set(), False
        return had_any


class WithSizes(Bound):
    """Dynamo passes each dynamic size as an argument too. Here it is read from its tensor."""

    sizes: Mapping[int, tuple[int, int]] = {}

    def compute(self, arguments: list[Any]) -> Any:
        for place, (tensor, axis) in self.sizes.items():
            arguments[place] = arguments[tensor].shape[axis]
        return self.body(*arguments)


class CompiledGraph:
    """It is compiled by its first call, which has real tensors and is outside Dynamo's trace."""

    def __init__(
        self, graph: torch.fx.GraphModule, examples: Sequence[Any], options: Mapping[str, Any]
    ) -> None:
        self._graph, self._options = graph, options
        nodes = graph.graph.find_nodes(op="placeholder")
        self._traced = [node.meta["example_value"] for node in nodes]
        self._weights = [
            i for i, pair in enumerate(zip(nodes, examples, strict=True)) if is_weight(*pair)
        ]
        axes = {
            size.node.expr: (i, axis)
            for i, each in enumerate(self._traced)
            if isinstance(each, torch.Tensor)
            for axis, size in enumerate(each.shape)
            if isinstance(size, torch.SymInt)
        }
        self._sizes = {
            i: axes[each.node.expr]
            for i, each in enumerate(self._traced)
            if isinstance(each, torch.SymInt) and each.node.expr in axes
        }
        self._inputs = [
            i
            for i, node in enumerate(nodes)
            if i not in self._weights
            and i not in self._sizes
            and (node.users or isinstance(self._traced[i], torch.Tensor))
        ]
        (output,) = graph.graph.find_nodes(op="output")
        self._results = [each.meta["example_value"] for each in output.args[0]]
        self._views = Views(self._traced, self._results)
        self._floats = Floats([i for i, node in enumerate(nodes) if is_float(node)])
        self._models: dict[object, Model] = {}

    def _compile(self, arguments: Sequence[Any], inputs: Sequence[int]) -> Model:
        fixed: list[Any] = [
            each if i in self._weights else None for i, each in enumerate(arguments)
        ]
        for i in set(self._floats.places).difference(inputs):
            fixed[i] = np.float64(float(arguments[i]))
        module = WithSizes(self._graph, fixed, inputs)
        module.sizes = self._sizes
        shapes = tuple(mark_dynamic(self._traced[i]) for i in inputs)
        examples = tuple(arguments[i] for i in inputs)
        gpus = {each.device.index for each in arguments if getattr(each, "is_cuda", False)}
        defaults = {"device": f"hopper:{min(gpus)}"} if gpus else {}
        return compile(
            module,
            example_inputs=examples,
            dynamic_shapes=(shapes,) if shapes else None,
            **{**defaults, **self._options},
        )

    def _run(self, arguments: Sequence[Any]) -> Outputs:
        constants = self._floats.list_constant(arguments)
        # A model keeps its weights alive, so no other tensor can come to have their ids.
        key = tuple(id(arguments[i]) for i in self._weights), constants
        inputs = sorted(set(self._inputs).difference(dict(constants)))
        given = [arguments[i] for i in inputs]
        try:
            model = self._models.pop(key, None) or self._compile(arguments, inputs)
        except Error:
            if self._floats.stop_varying():
                return self._run(arguments)
            raise
        try:
            return model(*given)
        except Misfit:
            # The exporter fixed a size that Dynamo had left free.
            model = self._compile(arguments, inputs)
            return model(*given)
        finally:
            self._models[key] = model
            if len(self._models) > MOST_MODELS:
                del self._models[next(iter(self._models))]

    def __call__(self, *arguments: Any) -> list[Any]:
        outputs = self._run(arguments)
        results = [
            torch.from_dlpack(each).to(traced.device)
            if isinstance(traced, torch.Tensor)
            else each.numpy().item()
            for each, traced in zip(outputs, self._results, strict=True)
        ]
        return self._views.restore(arguments, results)


def compile_graph(
    graph: torch.fx.GraphModule,
    examples: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> CompiledGraph:
    (output,) = graph.graph.find_nodes(op="output")
    for node in output.args[0]:
        if getattr(node.meta["example_value"], "requires_grad", False) and torch.is_grad_enabled():
            raise Error(
                f"the result {node.name!r} needs gradients, which Tercet does not compute; make the"
                " call under torch.no_grad() or torch.inference_mode()"
            )
    if (reason := getattr(graph, "compile_subgraph_reason", None)) and reason.graph_break:
        warnings.warn(
            "the graph breaks, and what PyTorch could not capture runs in eager mode: "
            + reason.reason.strip().partition("\n")[0],
            stacklevel=1,
        )
    return CompiledGraph(graph, examples, options or {})
