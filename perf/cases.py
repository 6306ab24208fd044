"""The models and shapes that are compared, and the speed that each should reach."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from perf.engines import Inputs


@dataclass(frozen=True)
class Case:
    shape: str
    make_inputs: Callable[[], Inputs]
    # ONNX Runtime's time over Tercet's. A case without one is still checked and timed.
    least_ratio: float | None = None


@dataclass(frozen=True)
class Model:
    """Compiled once for all of its cases."""

    name: str
    # Is given a scratch directory.
    obtain: Callable[[Path], Path]
    cases: list[Case]
    # Whether compile time and peak memory are compared too.
    is_whole_model: bool = False


def random_floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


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


def export_resnet(_: Path) -> Path:
    path = Path(os.environ["TERCET_MODELS"]) / "resnet50.onnx"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.onnx")
        # In a process of its own, so that PyTorch's threads are gone when timing starts.
        subprocess.run([sys.executable, "-m", "perf.export_resnet", unfinished], check=True)
        unfinished.rename(path)
    return path


def resnet_inputs(batch: int) -> Inputs:
    return {"pixel_values": random_floats(batch, 3, 224, 224)}


def matmul(m: int, k: int, n: int, *, constant: bool) -> Model:
    """An M x K by K x N product with a dynamic M."""

    def weight() -> np.ndarray:
        return random_floats(k, n) / np.float32(k**0.5)

    def write(directory: Path) -> Path:
        a = helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, ["m", k])
        b = helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [k, n])
        c = helper.make_tensor_value_info("c", onnx.TensorProto.FLOAT, ["m", n])
        graph = helper.make_graph(
            [helper.make_node("MatMul", ["a", "b"], ["c"])],
            "matmul",
            [a] if constant else [a, b],
            [c],
            [numpy_helper.from_array(weight(), "b")] if constant else [],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(model, directory / "matmul.onnx")
        return directory / "matmul.onnx"

    def inputs() -> Inputs:
        return {"a": random_floats(m, k)} | ({} if constant else {"b": weight()})

    name = "matmul-constant" if constant else "matmul-input"
    return Model(name, write, [Case(f"{m}x{k}x{n}", inputs, 0.95)])


MODELS = [
    Model(
        "minilm",
        download_minilm,
        [
            Case(f"{b}x{s}", partial(minilm_inputs, b, s), 0.9 if s == 128 else None)
            for b, s in [(1, 1), (1, 7), (1, 128), (8, 128), (3, 511)]
        ],
        is_whole_model=True,
    ),
    Model(
        "resnet50",
        export_resnet,
        [Case(f"{b}x3x224x224", partial(resnet_inputs, b), 0.7) for b in (1, 8)],
        is_whole_model=True,
    ),
    *(
        matmul(m, k, n, constant=constant)
        for m, k, n in [(1024, 1024, 1024), (1, 4096, 4096), (333, 768, 3072)]
        for constant in (True, False)
    ),
]
