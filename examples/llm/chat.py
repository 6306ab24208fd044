"""Exports and quantises a language model, compiles it once, and streams its answers."""

import argparse
import os
import sys
import time
from pathlib import Path

import tercet
from examples.llm.decoder import compile_model, generate
from examples.llm.files import MODEL, obtain_model
from examples.llm.text import Text


def answer(model: tercet.Model, text: Text, question: str, most: int) -> None:
    prompt, tokens, shown = text.encode(question), [], 0
    times = [time.perf_counter()]
    for token in generate(model, prompt, most):
        times.append(time.perf_counter())
        if token == text.end:
            break
        tokens.append(token)
        # A character may take several tokens.
        whole = text.decode(tokens).rstrip("\N{REPLACEMENT CHARACTER}")
        print(whole[shown:], end="", flush=True)
        shown = len(whole)
    report = f"{len(prompt)} tokens of prompt in {times[1] - times[0]:.2f} s"
    if len(times) > 2:
        report += f", then {(len(times) - 2) / (times[-1] - times[1]):.1f} tokens/s"
    print(flush=True)
    print(f"[{report}]", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", default=["What is a tensor compiler?"])
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--device", default="cpu", help="a list such as cpu,vulkan splits it")
    parser.add_argument("--cache", choices=["scatter", "concat"], default="scatter")
    parser.add_argument("--int8-activations", action="store_true", help="faster, and less exact")
    parser.add_argument("--tokens", type=int, default=128, help="the most in an answer")
    options = parser.parse_args()
    if options.tokens < 1 or not all(options.questions):
        parser.error("it takes at least 1 token, and no empty question")
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", Path.cwd()))
    try:
        path = obtain_model(options.model, options.cache, options.int8_activations)
        model, text = compile_model(path, options.device), Text(options.model)
        print(*(f"[{device}]" for device in model.describe_devices()), sep="\n", file=sys.stderr)
        for question in options.questions:
            answer(model, text, question, options.tokens)
    except RuntimeError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
