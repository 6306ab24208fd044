"""`tercet chat` and `tercet serve`."""

import argparse
import os
import re
import socket
import sys
from collections.abc import Sequence

from tercet._model import join_ranks
from tercet._native import Error
from tercet.llm._extra import require
from tercet.llm._language_model import LanguageModel, load


def make_printable(text: str) -> str:
    """A model's text must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def open_model(options: argparse.Namespace) -> LanguageModel:
    llm = load(
        options.source,
        options.device,
        options.quantize,
        options.activations,
        options.threads,
        split=options.split,
        cache_type=options.cache_type,
        cache_tokens=options.cache_tokens,
        invariant=not getattr(options, "no_invariant", False),
    )
    llm._text.require_tokenizer()
    return llm


def chat(options: argparse.Namespace) -> None:
    llm = open_model(options)
    messages = [{"role": "system", "content": options.system}] if options.system else []
    sampling = {
        name: getattr(options, name)
        for name in ("max_tokens", "temperature", "top_k", "top_p", "seed")
    }

    def answer(question: str) -> None:
        turn = [*messages, {"role": "user", "content": question}]
        # A model that knows no chats continues the text.
        prompt = llm.encode_chat(turn) if llm._text.vocabulary.template else question
        text = ""
        for piece in llm.stream(prompt, **sampling):
            print(make_printable(piece), end="", flush=True)
            text += piece
        print()
        messages[:] = [*turn, {"role": "assistant", "content": text}]

    if options.prompt is not None:
        return answer(options.prompt)
    while True:
        try:
            question = input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if question.strip():
            answer(question)


def serve(options: argparse.Namespace) -> None:
    uvicorn, server = require("uvicorn"), require("tercet.llm._server")
    key = options.api_key or os.environ.get("TERCET_API_KEY")
    if not key and not server.is_loopback(options.host):
        raise Error(
            f"{options.host!r} is no loopback address, so it needs an API key:"
            " set TERCET_API_KEY, or give --api-key"
        )
    if join_ranks(options.device) != 0:
        open_model(options)
    # A port that is taken should not be found out only after compiling.
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except (OSError, OverflowError) as error:
        raise Error(f"cannot listen on {options.host}, port {options.port}: {error}") from None
    name = (
        os.path.basename(os.path.abspath(options.source))
        if os.path.exists(options.source)
        else options.source
    )
    app = server.Server(open_model(options), name, key, options.max_requests).app
    host = f"[{options.host}]" if family == socket.AF_INET6 else options.host
    print(
        f"Serving {name} at http://{host}:{listener.getsockname()[1]}/v1",
        file=sys.stderr,
        flush=True,
    )
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)).run(
        [listener]
    )


def make_parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"tercet {command}")
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a Hugging Face model's name or folder, or a .gguf file")
    add(
        "--device",
        default="cpu",
        metavar="D[,D...]",
        help="as `tercet devices` lists them, or D@RANK",
    )
    add("--split", choices=["tensor", "pipeline"], help="how several devices divide the model")
    add("--quantize", metavar="FORMAT", help="int4, int8, mxfp4 or fp8, with an optional :BLOCK")
    add("--activations", metavar="TYPE", help="f32, f16, bf16 or int8")
    add("--cache-type", metavar="TYPE", help="f32, f16, bf16 or fp8")
    add("--cache-tokens", type=int, metavar="N", help="the most that all requests keep together")
    add("--threads", type=int, default=0, metavar="N")
    if command == "serve":
        add("--no-invariant", action="store_true", help="batch more; answers may then vary with it")
        add("--host", default="127.0.0.1", help="any but a loopback address needs an API key")
        add("--port", type=int, default=8000, help="0 takes any that is free")
        add("--api-key", metavar="KEY", help="other users can see this, but not TERCET_API_KEY")
        add("--max-requests", type=int, default=128, metavar="N", help="more at once get 429")
        return parser
    add("prompt", nargs="?", metavar="PROMPT", help="without one, each line of the input is a turn")
    add("--system", metavar="TEXT", help="the system message")
    add("--max-tokens", type=int, metavar="N", help="in each answer")
    add("--temperature", type=float, default=0, metavar="T", help="0 takes the likeliest tokens")
    add("--top-k", type=int, default=0, metavar="K")
    add("--top-p", type=float, default=1, metavar="P")
    add("--seed", type=int)
    return parser


def main(command: str, arguments: Sequence[str]) -> int:
    options = make_parser(command).parse_intermixed_args(arguments)
    try:
        (serve if command == "serve" else chat)(options)
    except Error as error:
        print(f"tercet: error: {make_printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    except BrokenPipeError:
        # Python would otherwise fail again, as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
