"""llama.cpp, through its C interface."""

import ctypes
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

from conformance.llm.llama_build import build

# What the converter reads of a checkpoint.
FILES = "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"


def import_bindings() -> ModuleType:
    sys.path.insert(0, str(build()))
    return importlib.import_module("llama_cpp")


def convert(name: str, kind: str) -> Path:
    """A Hugging Face model as a GGUF file. `kind` is as llama-quantize has it, such as Q4_0."""
    from huggingface_hub import hf_hub_download

    path = Path(os.environ["TERCET_MODELS"]) / f"{Path(name).name}-{kind}.gguf"
    if path.exists():
        return path
    (checkpoint,) = {Path(hf_hub_download(name, file)).parent for file in FILES}
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        halves, unfinished = Path(staging, "f16.gguf"), Path(staging, "quantized.gguf")
        converter = build() / "vendor/llama.cpp/convert_hf_to_gguf.py"
        command = [sys.executable, str(converter), str(checkpoint), f"--outfile={halves}"]
        libraries = {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
        subprocess.run([*command, "--outtype=f16"], check=True, env=os.environ | libraries)
        llama = import_bindings()
        options = llama.llama_model_quantize_default_params()
        options.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
        if llama.llama_model_quantize(bytes(halves), bytes(unfinished), ctypes.byref(options)):
            raise RuntimeError(f"llama.cpp cannot quantise {name}")
        unfinished.rename(path)
    return path


class LlamaGenerator:
    """With flash attention, its faster setting, and no mapping, which takes the least memory."""

    def __init__(self, path: Path, threads: int, sequences: int, capacity: int) -> None:
        self.llama = llama = import_bindings()
        llama.set_verbose(False)
        llama.llama_backend_init()
        loading = llama.llama_model_default_params()
        loading.load_mode = llama.LLAMA_LOAD_MODE_NONE
        model = llama.llama_model_load_from_file(bytes(path), loading)
        options = llama.llama_context_default_params()
        options.n_ctx, options.n_batch = sequences * capacity, capacity
        options.n_seq_max, options.flash_attn_type = sequences, llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
        options.n_threads = options.n_threads_batch = threads
        self.context = llama.llama_init_from_model(model, options)
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self.batch = llama.llama_batch_init(capacity, 0, 1)
        self.sequences: list[list[int]] = []

    def start(self, prompts: Sequence[Sequence[int]]) -> None:
        self._clear(prompts)
        for i, tokens in enumerate(self.sequences):
            tokens.append(int(self._call([(i, place) for place in range(len(tokens))], 1).argmax()))

    def step(self) -> None:
        lasts = [(i, len(tokens) - 1) for i, tokens in enumerate(self.sequences)]
        for tokens, token in zip(
            self.sequences, self._call(lasts, len(lasts)).argmax(1), strict=True
        ):
            tokens.append(int(token))

    def logits(self, tokens: Sequence[int]) -> np.ndarray:
        self._clear([tokens])
        return self._call([(0, place) for place in range(len(tokens))], len(tokens)).copy()

    def _clear(self, prompts: Sequence[Sequence[int]]) -> None:
        self.llama.llama_memory_clear(self.llama.llama_get_memory(self.context), False)
        self.sequences = [list(prompt) for prompt in prompts]

    def _call(self, places: list[tuple[int, int]], wanted: int) -> np.ndarray:
        """Computes each (sequence, place), and gives the logits of the last `wanted`."""
        batch = self.batch
        batch.n_tokens = len(places)
        for i, (sequence, place) in enumerate(places):
            batch.token[i], batch.pos[i] = self.sequences[sequence][place], place
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, sequence
            batch.logits[i] = i >= len(places) - wanted
        if self.llama.llama_decode(self.context, batch):
            raise RuntimeError("llama.cpp cannot decode")
        logits = self.llama.llama_get_logits(self.context)
        return np.ctypeslib.as_array(logits, [wanted, self.vocabulary])
