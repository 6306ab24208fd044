"""Keeps exported models, since an export takes minutes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def obtain_model(model: str, cache: str, int8_activations: bool = False) -> Path:
    """In the folder that TERCET_MODELS names, or else in `models`."""
    source, changed = model, 0.0
    if (folder := Path(model)).is_dir():
        source = str(folder.resolve())
        # Unlike the time of modification, this one is not kept by copying or moving.
        changed = max((f.stat().st_ctime for f in folder.iterdir() if f.is_file()), default=0)
    name = f"{quote(source, safe='')}-{cache}{'-int8' * int8_activations}.onnx"
    path = Path(os.environ.get("TERCET_MODELS", "models"), name)
    if path.exists() and path.stat().st_mtime > changed:
        return path
    print(f"Exporting {path}", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        # In a process of its own, so that PyTorch's memory and threads are gone afterwards.
        script, unfinished = Path(__file__).with_name("export.py"), Path(staging, "model.onnx")
        flags = [f"--cache={cache}", *["--int8-activations"] * int8_activations]
        if subprocess.run([sys.executable, script, model, unfinished, *flags]).returncode:
            raise RuntimeError(f"cannot export {model}")
        return unfinished.replace(path)
