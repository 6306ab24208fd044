"""More exported models, beside ONNX Runtime and OpenVINO: their results and their speed."""

import sys
from functools import partial

import numpy as np

from perf.compare import main
from perf.harness.cases import Case, Model, random_floats
from perf.harness.results import ONNX_RUNTIME, OPENVINO
from perf.peers.engines import Inputs, Tolerance
from perf.workloads.models import export, minilm_inputs, resnet_inputs


def t5_inputs(batch: int, sequence: int, target: int) -> Inputs:
    inputs = minilm_inputs(batch, sequence)
    del inputs["token_type_ids"]
    return inputs | {
        "decoder_input_ids": np.random.default_rng(1).integers(0, 32000, (batch, target))
    }


def whisper_inputs(batch: int) -> Inputs:
    return {"input_features": random_floats(batch, 80, 3000) / 2}


TEXTS = [Case(f"{b}x{s}", partial(minilm_inputs, b, s)) for b, s in [(1, 16), (2, 128)]]

ZOO = [
    Model("bert-base", partial(export, "bert"), TEXTS),
    Model(
        "vit-base",
        partial(export, "vit"),
        [Case(f"{b}x3x224x224", partial(resnet_inputs, b)) for b in (1, 2)],
    ),
    Model(
        "t5-small",
        partial(export, "t5"),
        [Case("{}x{}x{}".format(*s), partial(t5_inputs, *s)) for s in [(1, 16, 8), (2, 128, 32)]],
        # Its logits are in the tens, where 1e-4 is a few dozen roundings.
        tolerance=Tolerance(1e-4, is_rms=True),
    ),
    Model(
        "whisper-tiny-encoder",
        partial(export, "whisper"),
        [Case(f"{b}x80x3000", partial(whisper_inputs, b)) for b in (1, 2)],
        # In a few elements, PyTorch's own f32 is 1e-3 from its f64.
        tolerance=Tolerance(1e-4, is_rms=True),
    ),
]

if __name__ == "__main__":
    sys.exit(main("zoo", ZOO, [ONNX_RUNTIME, OPENVINO]))
