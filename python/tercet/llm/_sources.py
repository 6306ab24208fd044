"""From a name or a path to a checkpoint on disk, and from that to a cached artifact."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

from tercet._command import PROGRAM, devices, make_environment, run
from tercet._native import Error
from tercet.llm._extra import require

INDEX = "model.safetensors.index.json"
TEXT_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "generation_config.json",
)


def list_shards(folder: Path) -> list[str]:
    """There are none if the index is missing or broken, which is for the compiler to explain."""
    try:
        return sorted(
            set(map(str, json.loads((folder / INDEX).read_bytes())["weight_map"].values()))
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def download(name: str) -> Path:
    """Only the files that are read. A model that is all there already needs no network."""
    hub = require("huggingface_hub")

    def fetch(file: str) -> Path | None:
        try:
            return Path(hub.hf_hub_download(name, file, revision=folder.name))
        except Exception as error:
            # A mirror's answer comes as the cause of another error.
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            if response is None or response.status_code != HTTPStatus.NOT_FOUND:
                raise
            return None

    try:
        if isinstance(config := hub.try_to_load_from_cache(name, "config.json"), str):
            folder = Path(config).parent
            if find_cached(folder, ".downloaded", None).exists():
                return folder
        folder = Path(hub.hf_hub_download(name, "config.json")).parent
        for file in TEXT_FILES:
            fetch(file)
        if not fetch("model.safetensors") and fetch(INDEX):
            for shard in list_shards(folder):
                # The compiler refuses a shard that is anywhere else.
                if re.fullmatch(r"\w[\w.-]*", shard):
                    fetch(shard)
    except Exception as error:
        raise Error(f"there is no folder {name!r}, and it cannot be downloaded: {error}") from None
    find_cached(folder, ".downloaded", None).touch()
    return folder


def locate(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if path.is_dir() or (path.is_file() and path.suffix.lower() == ".gguf"):
        return path.absolute()
    if path.exists():
        raise Error(f"{str(path)!r} is not a checkpoint: expected a folder or a .gguf file")
    is_name = isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source)
    if not is_name or path.suffix.lower() == ".gguf":
        raise Error(f"there is no file or folder {str(path)!r}")
    return download(str(source))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def describe_file(path: Path) -> tuple[object, ...]:
    """What changes whenever its contents do."""
    status = path.stat()
    return path.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def find_cached(checkpoint: Path, suffix: str, options: object, state: object = None) -> Path:
    """The place of what `options` make of a checkpoint. What they made of it before it or `state`
    last changed is removed.
    """
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tercet/llm")
    folder = Path(os.environ.get("TERCET_LLM_CACHE") or root)
    files = [
        checkpoint,
        *sorted(checkpoint.glob("*")),
        *map(checkpoint.joinpath, list_shards(checkpoint)),
    ]
    versions = [describe_file(each) for each in files if os.path.isfile(each)]
    stem = digest(checkpoint.resolve(), options)
    path = folder.absolute() / f"{stem}-{digest(versions, state)}{suffix}"
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        for stale in set(path.parent.glob(f"{stem}-*{suffix}")) - {path}:
            stale.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot use the cache: {error}; TERCET_LLM_CACHE moves it") from None
    return path


def compile_once(checkpoint: Path, flags: Sequence[str]) -> Path:
    compiler = PROGRAM.resolve().parent.parent / "libexec/tercet/tercet-compile"
    # An artifact uses the features of this CPU, which end its description.
    features = devices()["cpu:0"].rpartition("(")[2]
    artifact = find_cached(checkpoint, ".tct", (flags, features), describe_file(compiler))
    if artifact.exists():
        return artifact
    # The ranks on one machine would otherwise all compile it.
    lock = os.open(artifact.parent, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not artifact.exists():
            compile_checkpoint(checkpoint, artifact, flags)
    finally:
        os.close(lock)
    return artifact


def compile_checkpoint(checkpoint: Path, artifact: Path, flags: Sequence[str]) -> None:
    command = "compile", str(checkpoint), f"--output={artifact}", *flags
    if not sys.stderr.isatty():
        run(*command)
    # On a terminal, the compiler shows its progress.
    elif subprocess.run(
        [PROGRAM, *command], stdin=subprocess.DEVNULL, env=make_environment()
    ).returncode:
        raise Error(f"{str(checkpoint)!r} could not be compiled, for the reason above")
