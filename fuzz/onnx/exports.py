"""Holds Tercet to PyTorch on PyTorch's own exports of resampling, pools and squeezes.

Where PyTorch and ONNX Runtime agree, Tercet must too. Where they do not, it must side with one of
them. The exit status is 1 if it does not.
"""

import argparse
import io
import logging
import random
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch

import tercet

Function = Callable[[torch.Tensor], torch.Tensor]


class Wrapper(torch.nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x)


def squeeze(x: torch.Tensor) -> torch.Tensor:
    return x.sum(2, keepdim=True)[:, :, :, :1].squeeze(3).squeeze(2).transpose(0, 1)


def draw_function(rng: random.Random, opset: int) -> partial[torch.Tensor]:
    functions = torch.nn.functional
    mode = rng.choice(["nearest", "nearest", "bilinear", *["bicubic"] * (opset > 10)])
    options: dict[str, Any] = {"mode": mode, "scale_factor": rng.randint(8, 60) / 20}
    if opset < 10:
        options["scale_factor"] += 1
    if mode != "nearest" and opset > 10:
        options["align_corners"] = rng.random() < 0.5
        if rng.random() < 0.3:
            options |= {"scale_factor": None, "size": (rng.randint(1, 40), rng.randint(1, 40))}
    pool: dict[str, Any] = {"kernel_size": 3, "stride": 2, "padding": rng.randint(0, 1)}
    pool["ceil_mode"] = opset >= 10 and rng.random() < 0.5
    return rng.choice(
        [
            *[partial(functions.interpolate, **options)] * 5,
            partial(rng.choice([functions.avg_pool2d, functions.max_pool2d]), **pool),
            partial(rng.choice([torch.softmax, torch.log_softmax]), dim=rng.randint(1, 3)),
            *[partial(squeeze)] * (opset > 10),
        ]
    )


def agree(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-4)


def try_export(rng: random.Random) -> list[str]:
    """Gives the outcome at each of several sizes."""
    opset, file = rng.choice([9, 10, 11, 13, 17, 20]), io.BytesIO()
    function = draw_function(rng, opset)
    torch.onnx.export(
        Wrapper(function),
        (torch.zeros(2, 3, 8, 9),),
        file,
        input_names=["x"],
        dynamic_axes={"x": {2: "height", 3: "width"}},
        opset_version=opset,
        dynamo=False,
    )
    session = onnxruntime.InferenceSession(file.getvalue())
    model, outcomes = tercet.compile(onnx.load_from_string(file.getvalue())), []
    for _ in range(20):
        x = torch.randn(2, 3, rng.randint(3, 40), rng.randint(3, 40))
        own, (theirs,) = function(x).numpy(), session.run(None, {"x": x.numpy()})
        ours = model(x.numpy())[0].numpy()
        sides = [name for name, y in (("PyTorch", own), ("ONNX Runtime", theirs)) if agree(ours, y)]
        outcomes.append(" and ".join(sides) or "neither")
        if not sides:
            print(f"{function} at opset {opset}, of {tuple(x.shape)}: Tercet differs from both")
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./bazelw run //fuzz/onnx:exports --", description=__doc__
    )
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(4)
    torch.manual_seed(options.seed)
    rng = random.Random(options.seed)
    counts = Counter(outcome for _ in range(options.runs) for outcome in try_export(rng))
    for outcome, count in counts.most_common():
        print(f"{count} calls agree with {outcome}")
    return int("neither" in counts)


if __name__ == "__main__":
    sys.exit(main())
