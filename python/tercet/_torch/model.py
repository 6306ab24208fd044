"""A compiled module that follows its weights, and updates its buffers."""

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from tercet._compiling import Compiler
from tercet._model import Model, Outputs
from tercet._native import Error, Profile
from tercet._tensor import Tensor
from tercet._torch.exporting import explain, keep_quiet, to_onnx
from tercet._torch.mutations import list_state, list_traced_inputs, make_pure
from tercet._torch.overlap import find_overlapping, separate
from tercet._torch.watching import Watch


def export(module: torch.nn.Module, inputs: Any, dynamic_shapes: Any) -> ExportedProgram:
    if inputs is None or isinstance(inputs, str):
        raise TypeError("a module needs example inputs: tercet.compile(module, (x,))")
    named = dict(inputs) if isinstance(inputs, Mapping) else {}
    given = () if named else tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    given, named = separate((given, named))
    try:
        with torch.no_grad(), keep_quiet():
            return torch.export.export(module, given, named, dynamic_shapes=dynamic_shapes)
    except Exception as error:
        raise Error(explain(error)) from error


def is_variable(traced: Any) -> bool:
    """Any other input became a constant of the program."""
    return isinstance(traced, torch.Tensor | torch.SymInt)


class ComplexTensor(Tensor):
    """The model gives pairs of reals."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return super().shape[:-1]

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(super().dtype, np.complex64)

    def numpy(self) -> np.ndarray:
        return np.ascontiguousarray(super().numpy(), self.dtype.type().real.dtype).view(self.dtype)[
            ..., 0
        ]

    def __dlpack__(self, **options: Any) -> object:
        return self.numpy().__dlpack__(**options)


def is_complex(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_complex()


class Misfit(Error):
    """The inputs are not among those that the program was traced for."""


class TorchModel(Model):
    """Weights are compiled in, so a change to one compiles the model again.

    A buffer that the program writes is a donated input after the user's, which each call supplies.
    """

    def __init__(self, compiler: Compiler, source: Any, inputs: Any, dynamic_shapes: Any) -> None:
        self._recipe, self._renewing = (compiler, source, inputs, dynamic_shapes), threading.Lock()
        self._build()

    def _build(self) -> None:
        compiler, source, inputs, dynamic_shapes = self._recipe
        is_module = isinstance(source, torch.nn.Module)
        program = export(source, inputs, dynamic_shapes) if is_module else source
        with torch.no_grad(), keep_quiet():
            pure = make_pure(program)
        held = {
            id(each): each
            for each in list_state(program).values()
            if isinstance(each, torch.Tensor)
        }
        for each in pure.state:
            held.pop(id(each), None)
        traced = list_traced_inputs(program)
        onnx = to_onnx(pure.program)
        count = len(onnx.model.graph.outputs) - len(pure.written)
        # As the compiled model counts its inputs.
        written = [sum(map(is_variable, [*traced, *pure.state][:i])) for i in pure.written]
        self._become(
            compiler.compile(onnx, {position: count + i for i, position in enumerate(written)})
        )
        self._traced, self._tree, self._ranges = (
            traced,
            program.call_spec.in_spec,
            program.range_constraints,
        )
        self._state, self._written, self._count = pure.state, written, count
        results = pure.program.graph.output_node().args[0]
        self._complex = [
            i
            for i, each in enumerate(filter(lambda each: each is not None, results))
            if is_complex(getattr(each, "meta", {}).get("val"))
        ]
        self._weights = list(held.values())
        self._fitting_shapes: object = None
        self._watch = Watch(held.values(), source if is_module else None)

    def _renew(self) -> None:
        with self._renewing:
            if self._watch.has_changed():
                self._build()

    def save(self, path: str | os.PathLike[str]) -> None:
        self._renew()
        super().save(path)

    def _flatten(self, inputs: Sequence[object], named: Mapping[str, object]) -> list[Any]:
        """Takes the module's own arguments, or else the model's inputs."""
        names = self._tree.child(1).context
        ordered = {name: named[name] for name in names} if set(named) == set(names) else named
        leaves, tree = pytree.tree_flatten((tuple(inputs), ordered))
        if tree == self._tree:
            for given, traced in zip(leaves, self._traced, strict=True):
                if not is_variable(traced) and given != traced:
                    raise Misfit(f"an input is {given!r}, but was {traced!r} when it was exported")
            return [
                given
                for given, traced in zip(leaves, self._traced, strict=True)
                if is_variable(traced)
            ]
        if len(inputs) == 1 and isinstance(only := inputs[0], Mapping) and not named:
            inputs, named = [], only
        wanted = [each.name for each in self.inputs[: len(self.inputs) - len(self._state)]]
        if len(inputs) > len(wanted) or set(named) != set(wanted[len(inputs) :]):
            raise Error(f"expected the inputs {', '.join(wanted)}")
        return [*inputs, *(named[name] for name in wanted[len(inputs) :])]

    def _check_sizes(self, inputs: Sequence[Any]) -> None:
        """The trace may have taken a branch on a size. As in PyTorch, 0 and 1 pass for 2."""
        shapes: list[Any] = [
            each if isinstance(each, int) else tuple(getattr(each, "shape", None) or np.shape(each))
            for each in inputs
        ]
        if shapes == self._fitting_shapes:
            return
        for given, traced in zip(shapes, filter(is_variable, self._traced), strict=True):
            pairs = (
                [(given, traced)]
                if isinstance(traced, torch.SymInt)
                else zip(given, traced.shape, strict=False)
            )
            for size, symbol in pairs:
                known = (
                    self._ranges.get(symbol.node.expr) if isinstance(symbol, torch.SymInt) else None
                )
                least, most = (
                    (known.lower * (known.lower != 2), known.upper)
                    if known is not None
                    else (symbol, symbol)
                )
                if (known is not None or isinstance(symbol, int)) and not least <= size <= most:
                    raise Misfit(
                        f"a size is {size}, but the model was exported for {least} to {most}"
                    )
        self._fitting_shapes = shapes

    def _call(
        self, inputs: Sequence[object], named: Mapping[str, object], seen: Profile | None
    ) -> Outputs:
        self._renew()
        given = self._flatten(inputs, named)
        self._check_sizes(given)
        given = [
            np.full(wanted.shape, each) if isinstance(each, int) else each
            for each, wanted in zip([*given, *self._state], self.inputs, strict=True)
        ]
        if self._written and find_overlapping([*given, *self._weights], self._written):
            raise Error(
                "the model writes to a tensor that shares memory with another of its inputs or"
                " weights; pass a `clone()` of one"
            )
        given = [
            torch.view_as_real(each.resolve_conj()) if is_complex(each) else each for each in given
        ]
        outputs = list(super()._call(given, {}, seen))
        for position, result in zip(self._written, outputs[self._count :], strict=True):
            write_back(given[position], result)
        for position in self._complex:
            outputs[position] = ComplexTensor(outputs[position]._handle)
        return Outputs(outputs[: self._count], self._output_positions)


def write_back(target: Any, result: Tensor) -> None:
    """On the CPU the result is usually there already."""
    if isinstance(target, np.ndarray):
        target[...] = result.numpy()
    elif isinstance(target, torch.Tensor):
        value = torch.from_dlpack(result)
        if value.const_data_ptr() != target.const_data_ptr() or not target.is_contiguous():
            target.detach().copy_(value)
        elif not target.is_inference():
            torch.autograd.graph.increment_version(target)
