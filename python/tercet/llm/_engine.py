"""Continuous batching: decides which tokens of which requests each call of the program has.

A request's tokens do not depend on the others'. Its prompt is always cut at the same places, and
each chunk has a call to itself. Each later token is a step of decoding, also when it is computed
again, and steps share a call only up to a width at which no kernel changes its arithmetic.
"""

import contextlib
import hashlib
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tercet._native import Error
from tercet._tensor import Tensor
from tercet.llm._pages import Pages
from tercet.llm._program import Program, Work
from tercet.llm._requests import Request

MOST_RUNNING = 32


@dataclass(eq=False)
class Sequence:
    request: Request
    # The tokens that are computed in chunks: the prompt, and more once it has become long.
    prompt_length: int
    is_long: bool
    pages: list[int] = field(default_factory=list)
    # The tokens that are in those pages, and the key of the prompt's full pages among them.
    cached: int = 0
    key: bytes = b""

    def is_in_prompt(self) -> bool:
        return self.cached < self.prompt_length


class Engine:
    """Any thread may submit, and any may make the next step."""

    def __init__(self, program: Program, pages: int, width: int) -> None:
        self.program, self.pages, self.width = program, Pages(pages), width
        self._size = program.page_tokens
        self._arrivals: deque[Request] = deque()
        # Oldest first. The oldest never waits for a page, so all come to an end.
        self._sequences: list[Sequence] = []
        self._stepping = threading.Lock()

    def submit(self, request: Request) -> None:
        self._arrivals.append(request)

    def count_requests(self) -> int:
        return len(self._arrivals) + len(self._sequences)

    def step(self) -> None:
        """A token for each request that is past its prompt, and a chunk of one that is not."""
        with self._stepping, self._reset_on_failure():
            while self._arrivals:
                length = (request := self._arrivals.popleft()).prompt_length
                self._sequences.append(Sequence(request, length, self._is_long(length)))
            self._retire()
            running = self._sequences[:MOST_RUNNING]
            decoding = [
                each for each in running if not each.is_in_prompt() and self._make_room(each)
            ]
            for first in range(0, len(decoding), self.width):
                self._advance(decoding[first : first + self.width])
            starting = next(filter(Sequence.is_in_prompt, running), None)
            if starting and self._admit(starting) and self._make_room(starting):
                self._advance([starting])
            self._retire()

    def compute_logits(self, tokens: list[int]) -> np.ndarray:
        with self._stepping:
            self._retire()
            count = self._count_pages(len(tokens))
            while self.pages.count_available() < count:
                self._evict(next(each for each in reversed(self._sequences) if each.pages))
            pool, pages = self.pages, [self.pages.take() for _ in range(count)]
            logits = np.empty((len(tokens), self.program.vocabulary), np.float32)
            try:
                for first in range(0, len(tokens), self._size):
                    chunk = tokens[first : first + self._size]
                    work = Work(
                        chunk, first + len(chunk), pages, len(chunk), self._is_long(len(tokens))
                    )
                    logits[first : work.length] = self._call([work])[0].numpy()
            finally:
                pool.release(pages)
            return logits

    def _is_long(self, tokens: int) -> bool:
        return tokens > self.program.short_context

    def _count_pages(self, tokens: int) -> int:
        return -(-tokens // self._size)

    def _retire(self) -> None:
        for sequence in list(self._sequences):
            if sequence.request.is_cancelled and not sequence.request.reason:
                sequence.request.end("cancelled")
            if sequence.request.reason:
                self._evict(sequence)
                self._sequences.remove(sequence)

    def _evict(self, sequence: Sequence) -> None:
        """It keeps its tokens, and has their keys and values computed again."""
        self.pages.release(sequence.pages)
        sequence.pages, sequence.cached, sequence.key = [], 0, b""

    def _find_key(self, sequence: Sequence) -> bytes:
        """Of the page after those that it has filled."""
        chunk = sequence.request.tokens[sequence.cached : sequence.cached + self._size]
        return hashlib.sha256(sequence.key + repr((sequence.is_long, chunk)).encode()).digest()

    def _admit(self, sequence: Sequence) -> bool:
        """It starts once all its tokens so far fit, and takes over the pages that it can."""
        request = sequence.request
        needed = self._count_pages(
            min(len(request.tokens), request.prompt_length + request.max_tokens - 1)
        )
        if not sequence.pages and self.pages.count_available() < needed:
            return False
        # The prompt's last chunk is always computed, for its logits.
        while sequence.cached + self._size < sequence.prompt_length:
            if (page := self.pages.share(key := self._find_key(sequence))) is None:
                break
            sequence.pages.append(page)
            sequence.cached, sequence.key = sequence.cached + self._size, key
        return True

    def _make_room(self, sequence: Sequence) -> bool:
        """Gives it the page for its next token, if need be from a younger sequence."""
        if sequence.cached < len(sequence.pages) * self._size:
            return True
        younger = self._sequences[self._sequences.index(sequence) + 1 :]
        while younger and not self.pages.count_available():
            self._evict(younger.pop())
        if not self.pages.count_available():
            return False
        sequence.pages.append(self.pages.take())
        return True

    def _plan(self, sequence: Sequence) -> Work:
        request, options, first = sequence.request, sequence.request.options, sequence.cached
        end = (
            min(first + self._size, sequence.prompt_length)
            if sequence.is_in_prompt()
            else first + 1
        )
        return Work(
            request.tokens[first:end],
            end,
            sequence.pages,
            int(end == len(request.tokens)),
            sequence.is_long,
            options.temperature,
            options.top_k,
            options.top_p,
            request.get_step_seed(),
        )

    def _advance(self, sequences: list[Sequence]) -> None:
        # A call that failed earlier in this step has taken their pages.
        if not all(each.pages for each in sequences):
            return
        works = [self._plan(each) for each in sequences]
        try:
            tokens = iter(self._call(works)[1])
        except (Error, MemoryError) as error:
            for sequence in sequences:
                sequence.request.end("failed", error)
            return
        for sequence, work in zip(sequences, works, strict=True):
            if len(work.tokens) == self._size:
                sequence.key = self._find_key(sequence)
                self.pages.publish(sequence.pages[-1], sequence.key)
            sequence.cached = work.length
            if not work.wanted:
                continue
            if (token := next(tokens)) >= 0:
                sequence.request.add_token(token)
            else:
                sequence.request.end("failed", Error("the model's logits are not numbers"))
            if self._is_long(length := len(sequence.request.tokens)) and not sequence.is_long:
                self._evict(sequence)
                sequence.prompt_length, sequence.is_long = length, True

    def _call(self, works: list[Work]) -> tuple[Tensor, list[int]]:
        with self._reset_on_failure():
            if self.program.pages < self.pages.made:
                self.program.grow(min(2 * self.pages.made, self.pages.capacity))
            return self.program.run(works)

    @contextlib.contextmanager
    def _reset_on_failure(self) -> Iterator[None]:
        """A call that fails loses the cache, and an interrupt can come between any two changes."""
        try:
            yield
        except BaseException:
            self.program.clear()
            self.pages = Pages(self.pages.capacity)
            for sequence in self._sequences:
                sequence.pages, sequence.cached, sequence.key = [], 0, b""
            raise
