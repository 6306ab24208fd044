"""Runs real models on the CPU beside a peer, and writes the page of those that are known to work.

A model that differs from its peer leaves the page as it is.
"""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

import tercet
from perf import frameworks
from perf.harness.timing import in_new_process
from perf.peers.engines import Inputs
from perf.workloads.models import MODELS, export, resnet_inputs
from perf.zoo import ZOO

PAGE = Path("docs/models.md")
HEADING = """# Models that are known to work

Each ran on the CPU and was compared with a peer. The difference is the root mean square of
Tercet's results less the peer's, over that of the peer's, for the worst input. In a model that
rounds its activations to 8 bits, one that rounds the other way changes all that follows.
[Language models](llm.md) lists the families that load from a checkpoint.
`./bazelw run //perf:known_models` writes this page.

| Model | How it was exported | Peer | What is compared | Difference |
|---|---|---|---|--:|
"""
# Tercet's result, and the peer's.
Pairs = Iterator[tuple[np.ndarray, np.ndarray]]


class Known(NamedTuple):
    name: str
    route: str
    run: Callable[[], Pairs]
    limit: float = 1e-4
    peer: str = "ONNX Runtime"
    compared: str = "Outputs"


def run_onnx(path: Path | str, feeds: Sequence[Inputs]) -> Pairs:
    sessions = tercet.InferenceSession(path), onnxruntime.InferenceSession(path)
    for feed in feeds:
        ours, theirs = (session.run(None, feed) for session in sessions)
        yield from zip(ours, theirs, strict=True)


def run_workload(name: str) -> Pairs:
    (model,) = (each for each in (*MODELS, *ZOO) if each.name == name)
    with tempfile.TemporaryDirectory() as folder:
        feeds = [case.make_inputs() for case in model.cases[:2]]
        yield from run_onnx(model.obtain(Path(folder)), feeds)


def run_quantized(name: str) -> Pairs:
    """Engines part at the first activation that they round differently, but stay equally good."""
    original, quantized = (each for each in MODELS if each.name in (name, f"{name}-int8"))
    with tempfile.TemporaryDirectory() as folder:
        exact = onnxruntime.InferenceSession(original.obtain(Path(folder)))
        feeds = [case.make_inputs() for case in quantized.cases[:2]]
        pairs = run_onnx(quantized.obtain(Path(folder)), feeds)
        for feed, (ours, theirs) in zip(feeds, pairs, strict=True):
            (expected,) = exact.run(None, feed)
            yield (
                np.array(np.linalg.norm(ours - expected)),
                np.array(np.linalg.norm(theirs - expected)),
            )


def run_detector() -> Pairs:
    return run_onnx(export("detr", Path()), [resnet_inputs(1), resnet_inputs(2)])


def run_piper() -> Pairs:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path, settings = (hf_hub_download("rhasspy/piper-voices", voice + end) for end in ("", ".json"))
    symbols = json.loads(Path(settings).read_bytes())["phoneme_id_map"]
    tokens = [each for symbol in "^həloʊ wɜld.$" for each in (symbols[symbol][0], 0)]
    feed = {"input": np.array([tokens]), "input_lengths": np.array([len(tokens)])}
    return run_onnx(path, [feed | {"scales": np.array([0, 1, 0], np.float32)}])


def run_kokoro() -> Pairs:
    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx")
    voice = {"style": np.zeros((1, 256), np.float32), "speed": np.ones(1, np.float32)}
    texts = [
        [0, 50, 83, 54, 156, 57, 135, 0],
        [0, 81, 83, 16, 53, 156, 72, 62, 16, 61, 72, 62, 4, 0],
    ]
    for ours, theirs in run_onnx(path, [voice | {"input_ids": np.array([each])} for each in texts]):
        assert np.isfinite(ours).all() and ours.any()
        yield np.array(ours.size), np.array(theirs.size)


def run_in_torch(name: str) -> Pairs:
    ours, theirs = (np.asarray(call()) for call in frameworks.CASES[name]())
    yield ours, theirs


def list_workload(name: str, route: str, workload: str, **more: Any) -> Known:
    return Known(name, route, partial(run_workload, workload), **more)


DYNAMO = "`torch.onnx.export`, with dynamic axes"
KNOWN = [
    list_workload("Xenova/all-MiniLM-L6-v2", "Its own ONNX file", "minilm"),
    Known(
        "The same in int8",
        "ONNX Runtime's `quantize_dynamic`",
        partial(run_quantized, "minilm"),
        limit=1e-2,
        compared="The distance from the f32 model",
    ),
    list_workload("google-bert/bert-base-uncased", DYNAMO, "bert-base"),
    list_workload("google/vit-base-patch16-224", DYNAMO, "vit-base"),
    list_workload("google-t5/t5-small", f"{DYNAMO} and no cache", "t5-small"),
    list_workload("openai/whisper-tiny, its encoder", DYNAMO, "whisper-tiny-encoder"),
    list_workload("microsoft/resnet-50", "`torch.onnx.export`, with `dynamo=False`", "resnet50"),
    list_workload(
        "The same in int8", "ONNX Runtime's `quantize_static`, as QDQ", "resnet50-int8", limit=0.1
    ),
    Known(
        "facebook/detr-resnet-50",
        f"{DYNAMO} and NonMaxSuppression after it",
        run_detector,
        compared="The boxes that are kept, and their classes",
    ),
    Known(
        "rhasspy/piper-voices, en_US-ljspeech-medium",
        "Its own ONNX file",
        run_piper,
        limit=1e-3,
        compared="The waveform, with no noise",
    ),
    Known(
        "onnx-community/Kokoro-82M-v1.0-ONNX",
        "Its own `model_quantized.onnx`",
        run_kokoro,
        limit=0.1,
        compared="Only the length of the speech",
    ),
    *(
        Known(name, "None: `torch.compile`", partial(run_in_torch, case), peer="Inductor")
        for name, case in [
            ("google-bert/bert-base-uncased", "bert/1x128"),
            ("microsoft/resnet-50", "resnet50/1"),
            ("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2/1x128"),
        ]
    ),
]


def measure_difference(run: Callable[[], Pairs]) -> float:
    differences = []
    for ours, theirs in run():
        assert ours.shape == theirs.shape, f"{ours.shape} is not {theirs.shape}"
        differences.append(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    return float(np.max(differences))


def main() -> None:
    rows = []
    for known in KNOWN:
        difference = in_new_process(partial(measure_difference, known.run))
        print(f"{known.name}: {difference:.0e}", flush=True)
        assert difference <= known.limit
        cells = known.name, known.route, known.peer, known.compared, f"{difference:.0e}"
        rows.append(f"| {' | '.join(cells)} |\n".replace("0e+00", "0").replace("e-0", "e-"))
    (os.environ["BUILD_WORKSPACE_DIRECTORY"] / PAGE).write_text(HEADING + "".join(rows))


if __name__ == "__main__":
    main()
