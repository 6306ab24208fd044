"""One prompt's way to its completion: what is asked, and when that ends."""

import hashlib
import math
import numbers
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tercet._native import Error
from tercet.llm._text import Text

Reason = Literal["stop", "length", "cancelled", "failed"]
# No character is longer in UTF-8, and so none takes more tokens.
LONGEST_CHARACTER = 4


@dataclass(frozen=True)
class Completion:
    # With the stop token, if one ended it.
    tokens: list[int]
    # Without that token or a stop string. It is None if the checkpoint has no tokenizer.
    text: str | None
    # "stop" or "length".
    finish_reason: str


@dataclass(frozen=True)
class Options:
    max_tokens: int | None = None
    temperature: float = 0
    top_k: int = 0
    top_p: float = 1
    seed: int | None = None
    stop: str | Sequence[str] = ()
    # In place of the checkpoint's own.
    stop_tokens: Collection[int] | None = None

    def __post_init__(self) -> None:
        for name, kind, least, most in (
            ("max_tokens", numbers.Integral, 0, math.inf),
            ("temperature", numbers.Real, 0, 1e30),
            ("top_k", numbers.Integral, 0, 2**62),
            ("top_p", numbers.Real, 0, 1),
            ("seed", numbers.Integral, -math.inf, math.inf),
        ):
            value = getattr(self, name)
            is_left_out = value is None and name in ("max_tokens", "seed")
            if not (is_left_out or (isinstance(value, kind) and least <= float(value) <= most)):
                what = "a whole number" if kind is numbers.Integral else "a number"
                raise Error(f"{name} is {value!r}; expected {what} from {least} to {most}")
        if not all(isinstance(each, str) and each for each in self.list_stops()):
            raise Error("stop takes strings that are not empty")

    def list_stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else list(self.stop)


@dataclass
class Transcript:
    """The text of tokens that come one by one."""

    text: Text
    stops: list[str]
    # The last few tokens. The first `decoded` are there since a token's text depends on them.
    window: list[int]
    decoded: int
    # What no stop string can take back, and what one may.
    pieces: list[str] = field(default_factory=list)
    held: str = ""

    def add(self, tokens: Sequence[int], *, is_last: bool) -> bool:
        """Says whether a stop string has come."""
        self.window += tokens
        whole = self.text.decode(self.window)
        is_partial = whole.endswith("\N{REPLACEMENT CHARACTER}")
        if is_partial and not is_last and len(self.window) - self.decoded < 4 * LONGEST_CHARACTER:
            return False
        text = self.held + whole[len(self.text.decode(self.window[: self.decoded])) :]
        self.window = self.window[self.decoded :]
        self.decoded = len(self.window)
        ends = [text.find(stop) for stop in self.stops if stop in text]
        starts = (i for i in range(len(text)) if any(s.startswith(text[i:]) for s in self.stops))
        cut = min(ends) if ends else len(text) if is_last else next(starts, len(text))
        self.pieces += [text[:cut]] * (cut > 0)
        self.held = text[cut:]
        return bool(ends)


class Request:
    """The engine's thread changes it, and others only read it or cancel it."""

    def __init__(self, prompt: list[int], options: Options, text: Text, context: int) -> None:
        room = context - len(prompt)
        self.max_tokens = max(room, 1) if options.max_tokens is None else options.max_tokens
        if self.max_tokens > room:
            raise Error(
                f"a prompt of {len(prompt)} tokens and {self.max_tokens} more"
                f" do not fit the context of {context}"
            )
        self.prompt_length, self.tokens, self.options = len(prompt), list(prompt), options
        self.seed = random.SystemRandom().getrandbits(64) if options.seed is None else options.seed
        given = options.stop_tokens
        self.stop_tokens = text.stop_tokens if given is None else set(given)
        self.transcript: Transcript | None = None
        if stops := options.list_stops():
            text.require_tokenizer()
        if text.tokenizer:
            before = prompt[-LONGEST_CHARACTER:]
            self.transcript = Transcript(text, stops, before, len(before))
        self.reason: Reason | None = None if self.max_tokens else "length"
        self.failure: Exception | None = None
        self.is_cancelled = False
        # Is called after each token, and at the end.
        self.on_change: Callable[[], object] = lambda: None

    def get_step_seed(self) -> int:
        key = hashlib.sha256(f"{self.seed} {len(self.tokens)}".encode()).digest()
        return int.from_bytes(key[:8], signed=True)

    def count_generated(self) -> int:
        return len(self.tokens) - self.prompt_length

    def get_pieces(self, first: int = 0) -> list[str]:
        return self.transcript.pieces[first:] if self.transcript else []

    def add_token(self, token: int) -> None:
        self.tokens.append(token)
        stops, is_full = token in self.stop_tokens, self.count_generated() == self.max_tokens
        if self.transcript:
            stops |= self.transcript.add([token] * (not stops), is_last=stops or is_full)
        self.reason = "stop" if stops else "length" if is_full else None
        self.on_change()

    def end(self, reason: Reason, failure: Exception | None = None) -> None:
        self.failure, self.reason = failure, reason
        self.on_change()

    def get_completion(self) -> Completion:
        if self.failure:
            raise self.failure
        text = "".join(self.get_pieces()) if self.transcript else None
        return Completion(self.tokens[self.prompt_length :], text, str(self.reason))
