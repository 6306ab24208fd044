"""A GGUF file's vocabulary, as a tokenizer of the `tokenizers` library."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tercet._native import Error, __version__
from tercet.llm._extra import require
from tercet.llm._sources import find_cached
from tercet.llm._text import Vocabulary

UNKNOWN, CONTROL, USER_DEFINED = 2, 3, 4
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
# The ways to split text into words. These have Llama 3's words, with so many digits in one.
DIGITS = {"llama-bpe": 3, "llama3": 3, "llama-v3": 3, "dbrx": 3, "qwen2": 1, "deepseek-r1-qwen": 1}
# GPT-4o's words end where their letters turn from small to capital.
CAPITAL, SMALL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
GPT_4O_WORDS = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{CAPITAL}*{SMALL}+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{CAPITAL}+{SMALL}*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# These have GPT-2's words, but each digit alone.
DIGITS_APART = "smollm", "refact", "starcoder"


def make_byte_level(library: Any, fields: dict[str, Any]) -> Any:
    steps, way = library.pre_tokenizers, fields.get("pre")
    if way in DIGITS:
        pattern = (
            rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{{1,{DIGITS[way]}}}"
            r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        )
        first = [steps.Split(library.Regex(pattern), "isolated")]
    elif way == "gpt-4o":
        first = [steps.Split(library.Regex(GPT_4O_WORDS), "isolated")]
    elif way in (*DIGITS_APART, "gpt-2"):
        first = [steps.Digits(individual_digits=True)] * (way in DIGITS_APART)
    else:
        raise Error(f"its tokenizer.ggml.pre is {way!r}, which is not supported")
    tokenizer = library.Tokenizer(
        library.models.BPE(
            {token: i for i, token in enumerate(fields["tokens"])},
            [tuple(merge.split(" ")) for merge in fields["merges"]],
            ignore_merges=way.startswith(("llama", "gpt-4o")),
        )
    )
    to_bytes = steps.ByteLevel(add_prefix_space=False, use_regex=way in (*DIGITS_APART, "gpt-2"))
    tokenizer.pre_tokenizer = steps.Sequence([*first, to_bytes])
    tokenizer.decoder = library.decoders.ByteLevel()
    return tokenizer


def make_sentence_piece(library: Any, fields: dict[str, Any]) -> Any:
    """SentencePiece joins the two neighbours that make the token with the best score."""
    ids = {token: i for i, token in enumerate(fields["tokens"])}
    merges = [
        (token[:cut], token[cut:])
        for token in sorted(ids, key=lambda token: -fields["scores"][ids[token]])
        for cut in range(1, len(token))
        if token[:cut] in ids and token[cut:] in ids
    ]
    tokenizer = library.Tokenizer(library.models.BPE(ids, merges, byte_fallback=True))
    steps, back = library.normalizers, library.decoders
    adds_space = fields.get("add_space_prefix", True)
    tokenizer.normalizer = steps.Sequence(
        [steps.Prepend(SPACE)] * adds_space + [steps.Replace(" ", SPACE)]
    )
    tokenizer.decoder = back.Sequence(
        [back.Replace(SPACE, " "), back.ByteFallback(), back.Fuse()]
        + [back.Strip(" ", left=1)] * adds_space
    )
    return tokenizer


def make_tokenizer(fields: dict[str, Any]) -> str:
    library, tokens = require("tokenizers"), fields["tokens"]
    makers = {"gpt2": make_byte_level, "llama": make_sentence_piece}
    if fields["model"] not in makers:
        raise Error(f"its tokenizer.ggml.model is {fields['model']!r}, which is not supported")
    tokenizer = makers[fields["model"]](library, fields)
    tokenizer.add_tokens(
        [
            library.AddedToken(token, special=kind != USER_DEFINED, normalized=False)
            for token, kind in zip(tokens, fields.get("token_type", []), strict=False)
            if kind in (UNKNOWN, CONTROL, USER_DEFINED)
        ]
    )
    usually_starts = fields["model"] == "llama" or fields["pre"].startswith("llama")
    if fields.get("add_bos_token", usually_starts):
        tokenizer.post_processor = library.processors.TemplateProcessing(
            single=["start", "$A"],
            special_tokens=[
                {"id": "start", "ids": [start := fields["bos_token_id"]], "tokens": [tokens[start]]}
            ],
        )
    return tokenizer.to_str()


def convert(path: Path) -> Vocabulary:
    fields = {
        key.removeprefix("tokenizer.").removeprefix("ggml."): value.contents()
        for key, value in require("gguf").GGUFReader(path).fields.items()
        if key.startswith("tokenizer.")
    }
    ends = [fields[key] for name in ("eos", "eot", "eom") if (key := f"{name}_token_id") in fields]
    if "tokens" not in fields or fields.get("model") in ("none", "no_vocab"):
        return Vocabulary(stop_tokens=ends)
    tokens, template = fields["tokens"], fields.get("chat_template")
    named = {
        f"{name}_token": tokens[fields[key]]
        for name in ("bos", "eos")
        if (key := f"{name}_token_id") in fields
    }
    # Many files leave the end of a turn to be known by its text.
    turns = {"<|im_end|>", "<|eot_id|>", "<|end|>", "<end_of_turn>", "<|endoftext|>"}
    # In gpt-oss's chats, this one ends only a part of an answer.
    if "<|return|>" in tokens:
        turns = turns - {"<|end|>"} | {"<|return|>", "<|call|>"}
    ends += [i for i, token in enumerate(tokens) if token in turns]
    return Vocabulary(make_tokenizer(fields), template, named, ends)


def read_gguf_vocabulary(path: Path) -> Vocabulary:
    """Converting takes seconds, so the result is cached."""
    cached = find_cached(path, ".json", "vocabulary", __version__)
    if cached.exists():
        return Vocabulary(**json.loads(cached.read_bytes()))
    try:
        vocabulary = convert(path)
    except Exception as error:
        raise Error(f"cannot read the tokenizer of {str(path)!r}: {error}") from None
    with tempfile.TemporaryDirectory(dir=cached.parent) as staging:
        (whole := Path(staging, cached.name)).write_text(json.dumps(asdict(vocabulary)), "utf-8")
        whole.replace(cached)
    return vocabulary
