"""Comparing devices with the reference interpreter."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from safetensors.numpy import save_file

from tercet._command import run
from tercet._compiling import Donations, Source, place_source, spell_options
from tercet._tensor import to_handle


def _write_tensor(value: object, path: Path) -> Path:
    """As bytes with a note of their type, the form that serves every type."""
    handle = to_handle(value)
    note = json.dumps({"type": handle.type, "shape": handle.shape})
    save_file({"x": handle.view_bytes()}, path, {"tercet.x": note})
    return path


def check(
    model: Source,
    inputs: Mapping[str, object] | Sequence[object] = (),
    *,
    devices: str | Sequence[str] = (),
    dims: Mapping[str, int] | None = None,
    donate: Donations | None = None,
    split: Literal["pipeline", "tensor"] | None = None,
    flags: Sequence[str] = (),
) -> str:
    """Gives the table of `tercet check`, if values were compared and every device agrees.

    A disagreement raises `Error`, and a comparison that decides nothing raises `Undecided`.
    Inputs that are not given are generated, with `dims` for the sizes of dynamic dimensions.
    Each of `devices` is checked by itself, and by default one of each kind that is available.
    """
    options = spell_options(donate, split, flags)
    options += [f"--device={d}" for d in ([devices] if isinstance(devices, str) else devices)]
    options += [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    named = inputs.items() if isinstance(inputs, Mapping) else enumerate(inputs)
    with tempfile.TemporaryDirectory(prefix="tercet-") as directory:
        for number, (name, value) in enumerate(named):
            file = _write_tensor(value, Path(directory, f"{number}.safetensors"))
            options.append(f"--input={name}={file}")
        return run("check", place_source(model, directory), *options)
