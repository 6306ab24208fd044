"""Times models of PyTorch and JAX through Tercet, beside those frameworks' own compilers."""

import argparse
import re
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from perf.harness.timing import Call, in_new_process, interleave

ROUNDS = 7


def race_inductor(kind: str, name: str, shape: tuple[int, ...], **options: Any) -> list[Call]:
    """In f32, with Inductor's freezing on."""
    import torch
    import torch._inductor.config
    import transformers

    from tercet._torch.backend import compile_graph

    torch.set_grad_enabled(False)
    torch._inductor.config.freezing = True
    module = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32).eval()
    x = torch.randn(shape) if len(shape) == 4 else torch.randint(1000, shape)
    forms = [torch.compile(module, backend=backend) for backend in (compile_graph, "inductor")]
    return [partial(lambda form: form(x, **options)[0].numpy(), form) for form in forms]


def race_xla(batch: int) -> list[Call]:
    """A block of BERT-base's shape at 128 tokens. Both have its weights as constants."""
    import jax

    import tercet

    tokens, width, heads, random = 128, 768, 12, np.random.default_rng(0)
    shapes = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
    weights = [random.standard_normal(each, np.float32) / each[0] ** 0.5 for each in shapes]
    *projections, out, up, down = weights

    @jax.jit
    def block(x: jax.Array) -> jax.Array:
        y = jax.nn.standardize(x)
        q, k, v = ((y @ each).reshape(-1, tokens, heads, width // heads) for each in projections)
        x = x + jax.nn.dot_product_attention(q, k, v).reshape(x.shape) @ out
        return x + jax.nn.gelu(jax.nn.standardize(x) @ up) @ down

    shape = jax.export.symbolic_shape(f"batch, {tokens}, {width}")
    model = tercet.compile(jax.export.export(block)(jax.ShapeDtypeStruct(shape, "float32")))
    x = jax.device_put(random.standard_normal((batch, tokens, width), np.float32))
    return [lambda: model(x)[0].numpy(), lambda: np.asarray(block(x))]


CASES: dict[str, Callable[[], list[Call]]] = {
    "bert/1x128": partial(race_inductor, "AutoModel", "google-bert/bert-base-uncased", (1, 128)),
    "resnet50/1": partial(
        race_inductor, "AutoModelForImageClassification", "microsoft/resnet-50", (1, 3, 224, 224)
    ),
    "smollm2/1x128": partial(
        race_inductor,
        "AutoModelForCausalLM",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        (1, 128),
        use_cache=False,
    ),
    **{f"jax-block/{batch}": partial(race_xla, batch) for batch in (1, 8)},
}


def measure(name: str) -> list[list[float]]:
    calls = CASES[name]()
    ours, theirs = (np.asarray(call()) for call in calls)
    np.testing.assert_allclose(ours, theirs, 0, 1e-4 * abs(theirs).max())
    return interleave(calls, ROUNDS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./bazelw run //perf:frameworks --", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for names")
    for name in filter(re.compile(parser.parse_args().filter).search, CASES):
        ours, theirs = in_new_process(partial(measure, name))
        ratios = [peer / own for own, peer in zip(ours, theirs, strict=True)]
        print(
            f"{name:<14} Tercet {statistics.median(ours) * 1e3:.1f} ms,"
            f" peer {statistics.median(theirs) * 1e3:.1f} ms:"
            f" {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
