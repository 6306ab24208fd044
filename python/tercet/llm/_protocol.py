"""The bodies of OpenAI's requests and responses, as far as Tercet has their features."""

import time
import uuid
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tercet.llm._requests import Options, Request

# Settings that would change an answer, with the one value at which they do not.
UNSUPPORTED = {
    "best_of": 1,
    "echo": False,
    "frequency_penalty": 0,
    "functions": [],
    "logit_bias": {},
    "logprobs": False,
    "min_p": 0,
    "n": 1,
    "presence_penalty": 0,
    "repetition_penalty": 1,
    "response_format": {"type": "text"},
    "suffix": "",
    "tools": [],
}
Stop = Annotated[str, Field(min_length=1, max_length=1000)]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow", allow_inf_nan=False)


class StreamOptions(Strict):
    include_usage: bool | None = None


class Body(Strict):
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_k: Annotated[int, Field(ge=-1, le=2**31)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**64)] | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    @model_validator(mode="after")
    def refuse_unsupported(self) -> "Body":
        for name, value in (self.model_extra or {}).items():
            if name in UNSUPPORTED and value not in (None, UNSUPPORTED[name]):
                raise ValueError(f"{name} is not supported")
        return self

    def get_options(self, max_tokens: int | None) -> Options:
        return Options(
            max_tokens,
            1 if self.temperature is None else self.temperature,
            max(self.top_k or 0, 0),
            1 if self.top_p is None else self.top_p,
            self.seed,
            self.stop or (),
        )


class Part(Strict):
    type: Literal["text"]
    text: str


class Message(Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Part]

    def to_plain(self) -> dict[str, str]:
        text = (
            self.content if isinstance(self.content, str) else "".join(p.text for p in self.content)
        )
        return {"role": "system" if self.role == "developer" else self.role, "content": text}


class ChatBody(Body):
    messages: Annotated[list[Message], Field(min_length=1)]
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None


class CompletionBody(Body):
    prompt: str | list[int] | list[str] | list[list[int]]

    def list_prompts(self) -> list[Any]:
        if isinstance(self.prompt, str) or not self.prompt or isinstance(self.prompt[0], int):
            return [self.prompt]
        return list(self.prompt)


class Reply:
    """Writes the response to one body: whole, or in the chunks of a stream."""

    def __init__(self, model: str, requests: list[Request], *, is_chat: bool) -> None:
        self.requests, self.is_chat = requests, is_chat
        name = f"{'chatcmpl' if is_chat else 'cmpl'}-{uuid.uuid4().hex}"
        self.head = {"id": name, "created": int(time.time()), "model": model}

    def get_usage(self) -> dict[str, int]:
        given = sum(request.prompt_length for request in self.requests)
        made = sum(request.count_generated() for request in self.requests)
        return {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}

    def make_choice(
        self, index: int, text: str, reason: str | None, key: str, *, is_first: bool = True
    ) -> dict[str, Any]:
        message = {"role": "assistant", "content": text} if is_first else {"content": text}
        content = {key: message} if self.is_chat else {"text": text}
        return {"index": index, **content, "logprobs": None, "finish_reason": reason}

    def make_chunk(self, choices: list[dict[str, Any]]) -> dict[str, Any]:
        kind = "chat.completion.chunk" if self.is_chat else "text_completion"
        return {**self.head, "object": kind, "choices": choices}

    def make_whole(self) -> dict[str, Any]:
        choices = [
            self.make_choice(i, "".join(request.get_pieces()), request.reason, "message")
            for i, request in enumerate(self.requests)
        ]
        kind = "chat.completion" if self.is_chat else "text_completion"
        return {**self.head, "object": kind, "choices": choices, "usage": self.get_usage()}
