"""A compiled model, and calls of it."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np

from tercet import _native
from tercet._command import join
from tercet._native import Error, Handle
from tercet._tensor import Tensor, borrow_on_gpu, is_on_gpu, to_handle
from tercet._types import DTYPES


def has_ranks(device: str | Sequence[str]) -> bool:
    return "@" in join(device)


def join_ranks(device: str | Sequence[str]) -> int:
    """Gives this process's rank, or 0. The others then learn if it fails before opening a model."""
    return _native.join(join(device)) if has_ranks(device) else 0


@dataclass(frozen=True)
class Parameter:
    """An input or an output."""

    name: str
    dtype: np.dtype
    # A dynamic size is its name, or None if it has none.
    shape: tuple[int | str | None, ...]
    # The position of the output that takes over this input's buffer.
    donated_to: int | None


@dataclass(frozen=True)
class Traffic:
    """What one call did with memory."""

    # Within a device, outside kernels.
    copied_bytes: int
    # Between devices.
    transferred_bytes: int
    # The most that it held at once on all devices, with its results.
    peak_bytes: int


class Outputs(Sequence[Tensor]):
    """The results of a call, by position or by name."""

    def __init__(self, tensors: list[Tensor], positions: Mapping[str, int]) -> None:
        self._tensors, self._positions = tensors, positions

    @overload
    def __getitem__(self, key: int | str) -> Tensor: ...
    @overload
    def __getitem__(self, key: slice) -> list[Tensor]: ...
    def __getitem__(self, key: int | str | slice) -> Tensor | list[Tensor]:
        return self._tensors[self._positions[key] if isinstance(key, str) else key]

    def __len__(self) -> int:
        return len(self._tensors)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._tensors)

    def keys(self) -> list[int | str]:
        """Each one's name, or its position if it has none. So `dict(outputs)` works."""
        names = {position: name for name, position in self._positions.items() if name}
        return [names.get(position, position) for position in range(len(self))]

    def items(self) -> list[tuple[int | str, Tensor]]:
        return list(zip(self.keys(), self._tensors, strict=True))

    def __repr__(self) -> str:
        return f"Outputs({self._tensors})"


class Model:
    """What `compile` and `load` give. Any number of threads may call it at once."""

    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: str | Sequence[str],
        threads: int,
        mmap: bool = False,
        sources: Sequence[bytes] = (),
    ) -> None:
        self._program = _native.Program(os.fsencode(path), mmap, has_ranks(device))
        # The files that it was compiled from.
        self._sources = sources
        self._device, self._threads = join(device), threads
        self._session: _native.Session | None = None
        self._opening = threading.Lock()
        self.inputs, self.outputs = (
            tuple(Parameter(name, DTYPES[type], *rest) for name, type, *rest in parameters)  # type: ignore[arg-type]
            for parameters in (self._program.inputs, self._program.outputs)
        )
        self._output_positions = {output.name: i for i, output in enumerate(self.outputs)}

    def __call__(self, /, *inputs: object, **named: object) -> Outputs:
        """Inputs go by position, by name, or in one dict."""
        return self._call(inputs, named, None)

    def measure(self, /, *inputs: object, **named: object) -> tuple[Outputs, Traffic]:
        """Makes a call, which is slower for being watched."""
        seen = _native.Profile()
        outputs = self._call(inputs, named, seen)
        return outputs, Traffic(seen.copied_bytes, seen.transferred_bytes, seen.peak_bytes)

    def put(self, input: str | int, value: object) -> Tensor:
        """Copies a value to the device of that input, where calls use it with no further copy."""
        position = self._find_input(str(input))
        return Tensor(self._open().put(self._to_handle(position, value), position))

    def describe_devices(self) -> list[str]:
        """What runs each logical device. A simulator or a software driver says so."""
        return self._open().describe_devices()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the artifact. A file that is there is replaced whole, or not at all.

        It keeps that file's permissions, and refuses a file that the model was compiled from.
        """
        for source in self._sources:
            with contextlib.suppress(OSError):
                if os.path.samefile(path, source):
                    raise Error(
                        f"writing {os.fspath(path)!r} would replace {os.fsdecode(source)!r},"
                        " which the model was compiled from"
                    )
        self._program.save(os.fsencode(path))

    def __repr__(self) -> str:
        inputs, outputs = ([p.name for p in each] for each in (self.inputs, self.outputs))
        return f"<tercet.Model {inputs} -> {outputs} on {self._device}>"

    def _become(self, other: "Model") -> None:
        """For a subclass that knows more of where the model came from."""
        vars(self).update(vars(other))

    def _open(self) -> _native.Session:
        if self._session is None:
            with self._opening:
                if self._session is None:
                    if has_ranks(self._device) and _native.serve(self._program, self._device):
                        raise SystemExit(0)
                    self._session = _native.Session(self._program, self._device, self._threads)
        return self._session

    def _find_input(self, name: str) -> int:
        return self._program.find_input(name.encode(errors="surrogateescape"))

    def _describe_input(self, position: int) -> str:
        return f"input {self.inputs[position].name or position!r}"

    def _to_handle(self, position: int, value: object) -> Handle:
        try:
            if not isinstance(value, np.ndarray | Tensor) and is_on_gpu(value):
                return borrow_on_gpu(value, self._open(), position)
            return to_handle(value, self.inputs[position].dtype)
        except Error as error:
            raise Error(f"{self._describe_input(position)}: {error}") from None

    def _call(
        self, inputs: Sequence[object], named: Mapping[str, object], seen: _native.Profile | None
    ) -> Outputs:
        if len(inputs) == 1 and isinstance(only := inputs[0], Mapping) and not named:
            inputs, named = [], {str(name): value for name, value in only.items()}
        if len(inputs) > len(self.inputs):
            raise Error(f"expected {len(self.inputs)} inputs, got {len(inputs)}")
        handles: list[Handle | None] = [self._to_handle(*each) for each in enumerate(inputs)]
        handles += [None] * (len(self.inputs) - len(inputs))
        for name, value in named.items():
            position = self._find_input(name)
            if handles[position] is not None:
                raise Error(f"{self._describe_input(position)} is given twice")
            handles[position] = self._to_handle(position, value)
        stay = any(
            not isinstance(x, np.ndarray) and is_on_gpu(x) for x in (*inputs, *named.values())
        )
        is_main = threading.get_ident() == threading.main_thread().ident
        results = self._open().call(handles, seen, is_main)
        return Outputs([Tensor(each, stay) for each in results], self._output_positions)


def load(
    path: str | os.PathLike[str],
    device: str | Sequence[str] = "cpu",
    *,
    threads: int = 0,
    mmap: bool = False,
) -> Model:
    """Opens an artifact, which is as trusted as a shared library.

    `device` is one of `devices()`, or a list for the model's logical devices. `threads` is for
    each CPU device; with 0, they share the CPUs that the process may use. With `mmap`, weights
    are read when first used and processes share them, but nothing may write to the file.

    With devices such as "cpu@1", under `mpiexec`, it returns only on rank 0. The other ranks serve
    that one until it exits, and then raise `SystemExit`.
    """
    join_ranks(device)
    model = Model(path, device, threads, mmap)
    model._open()
    return model
