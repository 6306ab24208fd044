"""From text and chats to tokens, and back. No code of a checkpoint is run."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from tercet._native import Error
from tercet.llm._extra import require

Messages = Sequence[Mapping[str, Any]]


@dataclass
class Vocabulary:
    """What a checkpoint says about text, in a form that JSON can hold."""

    # The text of a tokenizer.json.
    tokenizer: str | None = None
    template: str | None = None
    # For the template, such as "bos_token".
    named_tokens: dict[str, str] = field(default_factory=dict)
    stop_tokens: list[int] = field(default_factory=list)


def read_file(path: Path) -> str | None:
    try:
        return path.read_text("utf-8-sig") if path.exists() else None
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {str(path)!r}: {error}") from None


def read_object(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(read_file(path) or "{}")
    except ValueError as error:
        raise Error(f"{str(path)!r} is not valid JSON: {error}") from None
    if not isinstance(found, dict):
        raise Error(f"{str(path)!r} is not a JSON object")
    return found


def read_vocabulary(folder: Path) -> Vocabulary:
    settings = read_object(folder / "tokenizer_config.json")
    template = read_file(folder / "chat_template.jinja") or settings.get("chat_template")
    if isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}.get("default")
    vocabulary = Vocabulary(read_file(folder / "tokenizer.json"), template)
    for name in "bos_token", "eos_token", "unk_token", "pad_token":
        if token := settings.get(name):
            vocabulary.named_tokens[name] = token["content"] if isinstance(token, dict) else token
    configs = [read_object(folder / file) for file in ("config.json", "generation_config.json")]
    for config in *configs, read_object(folder / "genai_config.json").get("model", {}):
        if (ends := config.get("eos_token_id")) is not None:
            vocabulary.stop_tokens = ends if isinstance(ends, list) else [ends]
    return vocabulary


def _refuse_messages(reason: str) -> NoReturn:
    raise ValueError(reason)


def _to_json(value: object, **options: Any) -> str:
    """Jinja's own filter escapes HTML."""
    return json.dumps(value, **{"ensure_ascii": False} | options)


class Text:
    def __init__(self, vocabulary: Vocabulary) -> None:
        # The tokenizer's own text is megabytes long, and is needed only here.
        self.vocabulary = replace(vocabulary, tokenizer=None)
        self.stop_tokens = set(vocabulary.stop_tokens)
        self.tokenizer: Any = None
        if vocabulary.tokenizer is None:
            return
        library = require("tokenizers")
        try:
            self.tokenizer = library.Tokenizer.from_str(vocabulary.tokenizer)
        except Exception as error:
            raise Error(f"the checkpoint's tokenizer cannot be read: {error}") from None
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        end = self.tokenizer.token_to_id(vocabulary.named_tokens.get("eos_token", ""))
        self.stop_tokens |= set() if end is None else {end}

    def require_tokenizer(self) -> Any:
        if self.tokenizer is None:
            raise Error("the checkpoint has no tokenizer.json, so it takes and gives only tokens")
        return self.tokenizer

    def encode(self, text: str, *, adds_special_tokens: bool = True) -> list[int]:
        try:
            text.encode()
        except UnicodeError:
            raise Error("the prompt is not valid Unicode") from None
        return self.require_tokenizer().encode(text, add_special_tokens=adds_special_tokens).ids

    def decode(self, tokens: Sequence[int]) -> str:
        return self.require_tokenizer().decode(tokens)

    @cached_property
    def _template(self) -> Any:
        environment = require("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals |= {
            "raise_exception": _refuse_messages,
            "strftime_now": lambda form: datetime.now().strftime(form),
        }
        # This block only marks what a model is trained on.
        source = re.sub(
            r"(\{%-?\s*(?:end)?)generation\b", r"\1with", self.vocabulary.template or ""
        )
        return environment.from_string(source)

    def encode_chat(self, messages: Messages) -> list[int]:
        """Up to the start of the assistant's next turn."""
        if not self.vocabulary.template:
            raise Error("the checkpoint has no chat template")
        try:
            text = self._template.render(
                messages=messages, add_generation_prompt=True, **self.vocabulary.named_tokens
            )
        except Exception as error:
            raise Error(f"the chat template failed: {error}") from None
        return self.encode(text, adds_special_tokens=False)
