"""Whole models, their shapes, and the speed that each should reach."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from perf.harness.cases import Case, Model, random_floats
from perf.peers.engines import Inputs, Tolerance


def download_minilm(_: Path) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def minilm_inputs(batch: int, sequence: int) -> Inputs:
    random = np.random.default_rng(0)
    # The first row is full and the others are padded.
    lengths = np.linspace(sequence, sequence // 2 + 1, batch).astype(np.int64)
    return {
        "input_ids": random.integers(0, 30522, (batch, sequence)),
        "attention_mask": (np.arange(sequence) < lengths[:, None]).astype(np.int64),
        "token_type_ids": random.integers(0, 2, (batch, sequence)),
    }


def export(name: str, _: Path) -> Path:
    path = Path(os.environ["TERCET_MODELS"]) / f"{name}.onnx"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.onnx")
        # In a process of its own, so that PyTorch's threads are gone when timing starts.
        subprocess.run(
            [sys.executable, "-m", "perf.workloads.export", name, unfinished], check=True
        )
        unfinished.rename(path)
    return path


def export_with_genai(name: str) -> Path:
    """A language model in int4, from onnxruntime-genai's builder."""
    folder = Path(os.environ["TERCET_MODELS"]) / f"{Path(name).name}-genai"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            command = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
            flags = ["-m", name, "-p", "int4", "-e", "cpu", "-c", staging, "-o", f"{staging}/out"]
            flags += ["--extra_options", "hf_token=false"]
            # The builder would load the system's libstdc++, which may be too old for PyTorch.
            libraries = {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
            subprocess.run(command + flags, check=True, env=os.environ | libraries)
            Path(staging, "out").rename(folder)
    return folder / "model.onnx"


def resnet_inputs(batch: int) -> Inputs:
    return {"pixel_values": random_floats(batch, 3, 224, 224)}


def quantize_minilm(directory: Path) -> Path:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(download_minilm(directory), directory / "int8.onnx")
    return directory / "int8.onnx"


def quantize_resnet(directory: Path) -> Path:
    """In QDQ form, with weights of 7 bits: without VNNI, the peers' products of bytes saturate."""
    from onnxruntime.quantization import QuantType, quantize_static

    batches = iter([resnet_inputs(2)])
    quantize_static(
        export("resnet50", directory),
        directory / "qdq.onnx",
        SimpleNamespace(get_next=lambda: next(batches, None)),
        per_channel=True,
        reduce_range=True,
        activation_type=QuantType.QUInt8,
    )
    return directory / "qdq.onnx"


MODELS = [
    Model(
        "minilm",
        download_minilm,
        [
            Case(f"{b}x{s}", partial(minilm_inputs, b, s), 1.25)
            for b, s in [(1, 7), (1, 16), (1, 128), (8, 128), (1, 512)]
        ],
        measures=("memory", "compile"),
    ),
    Model(
        "resnet50",
        partial(export, "resnet50"),
        [Case(f"{b}x3x224x224", partial(resnet_inputs, b), 1.25) for b in (1, 8)],
        measures=("memory", "compile"),
    ),
    # One activation that rounds the other way changes all that follows. ONNX Runtime differs from
    # itself by 0.02 with its optimisations off, and from the f32 model by 0.08 or more.
    Model(
        "minilm-int8",
        quantize_minilm,
        [
            Case(f"{b}x{s}", partial(minilm_inputs, b, s), 1.2)
            for b, s in [(1, 16), (1, 128), (8, 128)]
        ],
        tolerance=Tolerance(0.04, is_rms=True),
    ),
    Model(
        "resnet50-int8",
        quantize_resnet,
        [Case(f"{b}x3x224x224", partial(resnet_inputs, b), 1.1) for b in (1, 4)],
        # ONNX Runtime and OpenVINO differ by 0.11, which is about one step of the logits.
        tolerance=Tolerance(0.2, is_rms=True),
    ),
]
