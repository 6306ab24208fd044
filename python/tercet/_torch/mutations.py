"""Makes what a program writes in place into inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind


class Bound(torch.nn.Module):
    """Calls a graph. Its own arguments go to `places`, and `fixed` has the others."""

    def __init__(self, graph: torch.nn.Module, fixed: Sequence[Any], places: Sequence[int]) -> None:
        super().__init__()
        self.body, self.places = graph, places
        self.plain = [None if isinstance(each, torch.Tensor) else each for each in fixed]
        for place, each in enumerate(fixed):
            if isinstance(each, torch.Tensor) and place not in places:
                self.register_buffer(f"weight{place}", each)

    def forward(self, *given: Any) -> Any:
        arguments = [getattr(self, f"weight{i}", each) for i, each in enumerate(self.plain)]
        for place, each in zip(self.places, given, strict=True):
            arguments[place] = each
        return self.compute(arguments)

    def compute(self, arguments: list[Any]) -> Any:
        return self.body(*arguments)


def mark_dynamic(traced: Any) -> Any:
    """For `dynamic_shapes`: what is symbolic in a value of an earlier trace."""
    if isinstance(traced, torch.Tensor):
        return {
            i: Dim.AUTO for i, size in enumerate(traced.shape) if isinstance(size, torch.SymInt)
        }
    return Dim.AUTO if isinstance(traced, torch.SymInt) else None


def make_example(traced: Any) -> Any:
    if isinstance(traced, torch.Tensor):
        return torch.empty(
            list(map(make_example, traced.shape)), dtype=traced.dtype, device=traced.device
        )
    return traced.node.hint if isinstance(traced, torch.SymInt) else traced


def list_traced_inputs(program: ExportedProgram) -> list[Any]:
    """The values that the user's inputs had while it was traced."""
    nodes = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    return [
        node.meta.get("val")
        for node, spec in zip(nodes, specs, strict=True)
        if spec.kind == InputKind.USER_INPUT
    ]


def list_state(program: ExportedProgram) -> Mapping[str, Any]:
    return {**program.state_dict, **program.constants}


@dataclass(frozen=True)
class Pure:
    """It takes the user's inputs and then `state`, and gives the user's outputs and then the new
    value of each input in `written`."""

    program: ExportedProgram
    state: Sequence[torch.Tensor] = ()
    written: Sequence[int] = ()


class WritesLast(Bound):
    count = 0

    def compute(self, arguments: list[Any]) -> Any:
        results = self.body(*arguments)
        return *results[self.count :], *results[: self.count]


def make_pure(program: ExportedProgram) -> Pure:
    graphs = (each.graph for each in program.graph_module.modules() if hasattr(each, "graph"))
    schemas = (getattr(node.target, "_schema", None) for graph in graphs for node in graph.nodes)
    if not any(schema and schema.is_mutable for schema in schemas) and all(
        spec.kind == OutputKind.USER_OUTPUT for spec in program.graph_signature.output_specs
    ):
        return Pure(program)
    state, functional = list_state(program), program.run_decompositions({})
    specs, outputs = functional.graph_signature.input_specs, functional.graph_signature.output_specs
    targets = [spec.target for spec in outputs if spec.kind != OutputKind.USER_OUTPUT]
    if not targets:
        return Pure(functional)
    names = [spec.target or spec.arg.name for spec in specs]
    fixed = [{**list_state(functional), **state}.get(spec.target) for spec in specs]
    users = [i for i, spec in enumerate(specs) if spec.kind == InputKind.USER_INPUT]
    buffers = [i for i in map(names.index, targets) if i not in users]
    module = WritesLast(functional.graph_module, fixed, users + buffers)
    module.count = len(targets)
    traced = [*list_traced_inputs(functional), *(fixed[i] for i in buffers)]
    return Pure(
        torch.export.export(
            module,
            tuple(map(make_example, traced)),
            dynamic_shapes=(tuple(map(mark_dynamic, traced)),),
        ),
        [fixed[i] for i in buffers],
        [(users + buffers).index(names.index(target)) for target in targets],
    )
