"""From a model to an artifact."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from tercet._command import join, run
from tercet._model import Model

# A path, or an object of ONNX, PyTorch or JAX. Those are slow to import, and only a caller who has
# one can pass its objects.
Source: TypeAlias = Any
Donations = Mapping[str, str] | Mapping[int, int] | Mapping[str, int] | Mapping[int, str]


def is_from(model: Source, module: str, name: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def place_source(model: Source, directory: str) -> str:
    """A path for the command line."""
    if isinstance(model, str | os.PathLike):
        path = os.fspath(model)
        return f"./{path}" if path.startswith("-") else path
    file = Path(directory, "model.onnx")
    if is_from(model, "jax.export", "Exported"):
        from tercet._jax import write_module

        write_module(model, file := file.with_suffix(".mlir"))
    elif is_from(model, "torch.export", "ExportedProgram"):
        from tercet._torch.exporting import to_onnx

        return place_source(to_onnx(model), directory)
    elif is_from(model, "torch.onnx", "ONNXProgram"):
        model.save(file, external_data=True)
    elif hasattr(model, "SerializeToString"):
        file.write_bytes(model.SerializeToString())
    else:
        advice = "; for a function of JAX, pass jax.export.export(jax.jit(f))(*arguments)"
        raise TypeError(
            "a model is a path or an onnx.ModelProto, a module or an export of PyTorch, or an"
            f" export of JAX, not {type(model).__name__}{advice * callable(model)}"
        )
    return str(file)


def spell_options(donate: Donations | None, split: str | None, flags: Sequence[str]) -> list[str]:
    options = [f"--donate={input}={output}" for input, output in (donate or {}).items()]
    return [*options, *([f"--split={split}"] if split else []), *flags]


@dataclass(frozen=True)
class Compiler:
    """The arguments of `compile`, for a model that may have to be compiled again."""

    options: Sequence[str]
    device: str | Sequence[str]
    threads: int

    def compile(self, model: Source, donate: Donations | None = None) -> Model:
        with tempfile.TemporaryDirectory(prefix="tercet-") as directory:
            artifact, read = Path(directory, "model.tct"), Path(directory, "read")
            files = [f"--output={artifact}", f"--list-read-files={read}"]
            options = spell_options(donate, None, [*self.options, *files])
            run("compile", place_source(model, directory), *options)
            sources = [os.path.realpath(path) for path in read.read_bytes().split(b"\0")[:-1]]
            # The file is about to lose its name, so it is safe to map.
            return Model(artifact, self.device, self.threads, mmap=True, sources=sources)


def compile(
    model: Source,
    targets: str | Sequence[Any] | None = None,
    donate: Donations | None = None,
    *,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    device: str | Sequence[str] | None = None,
    threads: int = 0,
    split: Literal["pipeline", "tensor"] | None = None,
    flags: Sequence[str] = (),
) -> Model:
    """Compiles a model for every shape that it declares.

    It is a `.onnx`, `.mlir` or `.mlirbc` file, an `onnx.ModelProto`, a `jax.export.Exported`, or
    PyTorch's `ExportedProgram` or `ONNXProgram`. A `torch.nn.Module` needs `example_inputs`, which
    may also come second, and takes the `dynamic_shapes` of `torch.export`.

    `targets` are among "cpu", "vulkan" and "hopper", and by default those of `device`. That is by
    default the first target's, and is opened by the first call, so a model can be compiled and
    saved on a machine without it. `donate` maps an input to the output that may take over its
    buffer. `split` divides the model among the devices of a list. `flags` are any others of
    `tercet compile`.
    """
    is_module = is_from(model, "torch.nn", "Module")
    if is_module and example_inputs is None:
        targets, example_inputs = None, targets
    if not is_module and (example_inputs is not None or dynamic_shapes is not None):
        raise TypeError("example_inputs and dynamic_shapes are for a torch.nn.Module")
    options = spell_options(donate, split, flags)
    if targets is not None:
        options.append(f"--target={join(targets)}")
    if device is not None:
        options.append(f"--device={join(device)}")
    compiler = Compiler(options, device or join(targets or "cpu").partition(",")[0], threads)
    if is_module or is_from(model, "torch.export", "ExportedProgram"):
        from tercet._torch.model import TorchModel

        return TorchModel(compiler, model, example_inputs, dynamic_shapes)
    if is_from(model, "jax.export", "Exported"):
        from tercet._jax import JaxModel

        return JaxModel(compiler, model)
    return compiler.compile(model)
