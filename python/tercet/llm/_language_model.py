"""What `tercet.llm.load` gives."""

import ctypes
import numbers
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tercet._command import join
from tercet._model import join_ranks
from tercet._model import load as load_artifact
from tercet._native import Error
from tercet.llm._engine import MOST_RUNNING, Engine
from tercet.llm._gguf import read_gguf_vocabulary
from tercet.llm._program import Program
from tercet.llm._requests import Completion, Options, Request
from tercet.llm._sources import compile_once, locate
from tercet.llm._text import Messages, Text, read_vocabulary

Prompt = str | Sequence[int] | np.ndarray
# So many steps of decoding share a call on a CPU, whose kernels are compiled to treat them alike.
CPU_WIDTH = 16


class LanguageModel:
    """Any number of threads may use it at once, and their requests are then batched."""

    # The most tokens in a prompt and its completion together.
    context: int

    def __init__(self, checkpoint: Path, engine: Engine) -> None:
        self._checkpoint, self._engine = checkpoint, engine
        program = engine.program
        self.context = min(program.context, engine.pages.capacity * program.page_tokens)

    @cached_property
    def _text(self) -> Text:
        read = read_vocabulary if self._checkpoint.is_dir() else read_gguf_vocabulary
        text = Text(read(self._checkpoint))
        # Parsing has left the heap with more unused memory than the tokenizer takes.
        ctypes.CDLL(None).malloc_trim(0)
        return text

    def encode(self, text: str) -> list[int]:
        return self._text.encode(text)

    def encode_chat(self, messages: Messages) -> list[int]:
        """The prompt for the next answer. Each message has a "role" and a "content"."""
        return self._text.encode_chat(messages)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._text.decode(tokens)

    def logits(self, tokens: Prompt) -> np.ndarray:
        """An array of [len(tokens), vocabulary]: the logits of the token after each."""
        checked = self._to_tokens(tokens)
        if len(checked) > self.context:
            raise Error(f"{len(checked)} tokens do not fit the context of {self.context}")
        return self._engine.compute_logits(checked)

    def generate(self, prompts: Prompt | Sequence[Prompt], **options: Any) -> list[Completion]:
        """Completes each prompt, or a single one, just as it would that prompt alone.

        The options are `max_tokens`, `temperature`, `top_k`, `top_p`, `seed`, `stop` and
        `stop_tokens`. By default it takes the likeliest tokens, until a stop token comes.
        """
        each: list[Any] = [prompts] if isinstance(prompts, str) else list(prompts)
        if each and isinstance(each[0], numbers.Integral):
            each = [each]
        requests = [self._make_request(prompt, Options(**options)) for prompt in each]
        for _ in self._run(requests):
            pass
        return [request.get_completion() for request in requests]

    def stream(self, prompt: Prompt, **options: Any) -> Iterator[str]:
        """The text that `generate` would give, piece by piece."""
        self._text.require_tokenizer()
        return self._stream(self._make_request(prompt, Options(**options)))

    def _stream(self, request: Request) -> Iterator[str]:
        shown = 0
        for _ in self._run([request]):
            pieces = request.get_pieces(shown)
            shown += len(pieces)
            yield from pieces
        request.get_completion()

    def _run(self, requests: list[Request]) -> Iterator[None]:
        """Yields after each step, and once more when all have ended."""
        try:
            for request in requests:
                self._engine.submit(request)
            while not all(request.reason for request in requests):
                self._engine.step()
                yield
            yield
        finally:
            for request in requests:
                request.is_cancelled = True

    def _make_request(self, prompt: Prompt, options: Options) -> Request:
        if not (tokens := self._to_tokens(prompt)):
            raise Error("a prompt needs at least one token")
        return Request(tokens, options, self._text, self.context)

    def _to_tokens(self, prompt: Prompt) -> list[int]:
        tokens = self.encode(prompt) if isinstance(prompt, str) else list(prompt)
        vocabulary = self._engine.program.vocabulary
        for token in tokens:
            if not isinstance(token, numbers.Integral) or not 0 <= int(token) < vocabulary:
                raise Error(f"{token!r} is not a token; expected 0 to {vocabulary - 1}")
        return [int(token) for token in tokens]


def load(
    source: str | os.PathLike[str],
    device: str | Sequence[str] = "cpu",
    quantize: str | None = None,
    activations: str | None = None,
    threads: int = 0,
    *,
    cache_type: str | None = None,
    cache_tokens: int | None = None,
    invariant: bool = True,
    split: str | None = None,
    flags: Sequence[str] = (),
) -> LanguageModel:
    """Opens a Hugging Face name or folder, a `.gguf` file or a genai folder, and compiles it once.

    `quantize`, `activations` and `cache_type` are as the flags of `tercet compile`, and `flags` are
    any others. The cache grows as it is needed, up to `cache_tokens` for all requests together,
    or else up to a quarter of the machine's memory. Without `invariant`, more requests share a
    call, and a request's tokens may then depend on the others. Several devices `split` the model
    by "tensor", which is the default, or as a "pipeline".
    """
    if cache_tokens is not None and cache_tokens < 1:
        raise Error(f"cache_tokens is {cache_tokens}; expected at least 1")
    join_ranks(device)
    checkpoint, device = locate(source), join(device)
    if "," in device and not any(flag.startswith("--split") for flag in flags):
        split = split or "tensor"
    is_cpu = all(each.startswith("cpu") for each in device.split(","))
    width = MOST_RUNNING if not invariant else CPU_WIDTH if is_cpu else 1
    named = {
        "device": re.sub(r"@\d+", "", device),
        "split": split,
        "quantize": quantize,
        "activations": activations,
        "cache-type": cache_type,
        "invariant-rows": width if invariant and is_cpu else None,
    }
    flags = [*(f"--{name}={value}" for name, value in named.items() if value), *flags]
    # Mapped, the rows of the embedding that no token looks up take no memory.
    program = Program(
        load_artifact(compile_once(checkpoint, flags), device, threads=threads, mmap=True)
    )
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    pages = (
        -(-cache_tokens // program.page_tokens)
        if cache_tokens
        else max(memory // 4 // max(program.page_bytes, 1), 1)
    )
    return LanguageModel(checkpoint, Engine(program, pages, width))
