"""From a model to an artifact."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from tercet._command import join, run
from tercet._model import Model

# It is slow to import, and only a caller who has it can pass its models.
if TYPE_CHECKING:
    import onnx

Source: TypeAlias = "str | os.PathLike[str] | onnx.ModelProto"
Donations = Mapping[str, str] | Mapping[int, int] | Mapping[str, int] | Mapping[int, str]


def place_source(model: Source, directory: str) -> str:
    """A path for the command line."""
    if isinstance(model, str | os.PathLike):
        path = os.fspath(model)
        return f"./{path}" if path.startswith("-") else path
    if not hasattr(model, "SerializeToString"):
        raise TypeError(f"a model is a path or an onnx.ModelProto, not {type(model).__name__}")
    file = Path(directory, "model.onnx")
    file.write_bytes(model.SerializeToString())
    return str(file)


def spell_options(donate: Donations | None, split: str | None, flags: Sequence[str]) -> list[str]:
    options = [f"--donate={input}={output}" for input, output in (donate or {}).items()]
    return [*options, *([f"--split={split}"] if split else []), *flags]


def compile(
    model: Source,
    targets: str | Sequence[str] | None = None,
    donate: Donations | None = None,
    *,
    device: str | Sequence[str] | None = None,
    threads: int = 0,
    split: Literal["pipeline", "tensor"] | None = None,
    flags: Sequence[str] = (),
) -> Model:
    """Compiles a `.onnx`, `.mlir` or `.mlirbc` file, or an `onnx.ModelProto`, for every shape.

    `targets` are among "cpu", "vulkan" and "hopper", and by default those of `device`. That is by
    default the first target's, and is opened by the first call, so a model can be compiled and
    saved on a machine without it. `donate` maps an input to the output that may take over its
    buffer. `split` divides the model among the devices of a list. `flags` are any others of
    `tercet compile`.
    """
    options = spell_options(donate, split, flags)
    if targets is not None:
        options.append(f"--target={join(targets)}")
    if device is not None:
        options.append(f"--device={join(device)}")
    with tempfile.TemporaryDirectory(prefix="tercet-") as directory:
        artifact, read = Path(directory, "model.tct"), Path(directory, "read")
        options += [f"--output={artifact}", f"--list-read-files={read}"]
        run("compile", place_source(model, directory), *options)
        sources = [os.path.realpath(path) for path in read.read_bytes().split(b"\0")[:-1]]
        # The file is about to lose its name, so it is safe to map.
        device = device or join(targets or "cpu").partition(",")[0]
        return Model(artifact, device, threads, mmap=True, sources=sources)
