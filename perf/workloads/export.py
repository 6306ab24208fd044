"""Exports a model of Hugging Face with dynamic axes. Usage: export.py NAME OUT.onnx"""

import re
import sys
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

BATCH = {0: "batch"}
TEXT = {0: "batch", 1: "sequence"}


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, names: list[str], **options: Any) -> None:
        super().__init__()
        self.model, self.names, self.options = model, names, options

    def forward(self, inputs: list[torch.Tensor]) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.options)[0]


def export(
    model: torch.nn.Module,
    path: str,
    inputs: dict[str, tuple[torch.Tensor, dict[int, str]]],
    **options: Any,
) -> None:
    examples, axes = map(list, zip(*inputs.values(), strict=True))
    torch.onnx.export(
        FirstOutput(model, list(inputs), **options).eval(),
        (examples,),
        path,
        input_names=list(inputs),
        dynamic_shapes=(axes,),
        external_data=False,
        verbose=False,
    )


def tokens(length: int) -> torch.Tensor:
    return torch.ones(2, length, dtype=torch.int64)


def export_resnet50(path: str) -> None:
    """With the TorchScript exporter, so that the graphs of both exporters are tried."""
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    torch.onnx.export(
        model,
        (torch.zeros(2, 3, 224, 224),),
        path,
        input_names=["pixel_values"],
        output_names=["logits"],
        dynamic_axes={"pixel_values": BATCH, "logits": BATCH},
        opset_version=17,
        dynamo=False,
    )


def export_bert(path: str) -> None:
    model = transformers.BertModel.from_pretrained("google-bert/bert-base-uncased")
    names = "input_ids", "attention_mask", "token_type_ids"
    export(model, path, {name: (tokens(9), TEXT) for name in names})


def export_vit(path: str) -> None:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export(model, path, {"pixel_values": (torch.zeros(2, 3, 224, 224), BATCH)})


def export_t5(path: str) -> None:
    model = transformers.T5ForConditionalGeneration.from_pretrained(
        "google-t5/t5-small", attn_implementation="eager"
    )
    inputs = {
        "input_ids": (tokens(9), TEXT),
        "attention_mask": (tokens(9), TEXT),
        "decoder_input_ids": (tokens(5), {0: "batch", 1: "target"}),
    }
    export(model, path, inputs, use_cache=False)


def export_whisper(path: str) -> None:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    export(model, path, {"input_features": (torch.zeros(2, 80, 3000), BATCH)})


class Detector(torch.nn.Module):
    """DETR, and then suppression. Gives the boxes that are kept, and their classes."""

    # The checkpoint names its backbone as timm does, and this one is transformers' own.
    RENAMED = (
        (r"^conv1", "embedder.embedder.convolution"),
        (r"^bn1", "embedder.embedder.normalization"),
        (r"^layer(\d)", lambda found: f"encoder.stages.{int(found[1]) - 1}.layers"),
        (r"conv(\d)", lambda found: f"layer.{int(found[1]) - 1}.convolution"),
        (r"bn(\d)", lambda found: f"layer.{int(found[1]) - 1}.normalization"),
        (r"downsample.0", "shortcut.convolution"),
        (r"downsample.1", "shortcut.normalization"),
    )

    def __init__(self, name: str) -> None:
        super().__init__()
        backbone = transformers.ResNetConfig(out_features=["stage4"])
        config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
        self.model = transformers.DetrForObjectDetection.from_pretrained(name, config=config)
        prefix, weights = "model.backbone.conv_encoder.model.", {}
        for key, weight in load_file(hf_hub_download(name, "model.safetensors")).items():
            if key.startswith(prefix) and "num_batches" not in key:
                key = key.removeprefix(prefix)
                for old, new in self.RENAMED:
                    key = re.sub(old, new, key)  # type: ignore[call-overload]
                weights[key] = weight
        self.model.model.backbone.model.load_state_dict(weights)

    def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        found = self.model(pixel_values)
        scores, classes = found.logits.softmax(-1)[..., :-1].max(-1)
        limits = torch.tensor([100]), torch.tensor([0.5])
        kept = torch.onnx.ops.symbolic(
            "NonMaxSuppression",
            [found.pred_boxes, scores[:, None], *limits],
            {"center_point_box": 1},
            dtype=torch.int64,
            shape=[100, 3],
        )
        return found.pred_boxes[kept[:, 0], kept[:, 2]], classes[kept[:, 0], kept[:, 2]]


def export_detr(path: str) -> None:
    torch.onnx.export(
        Detector("facebook/detr-resnet-50").eval(),
        (torch.zeros(2, 3, 224, 224),),
        path,
        dynamic_shapes=(BATCH,),
        external_data=False,
        verbose=False,
    )


EXPORTERS = {
    "bert": export_bert,
    "detr": export_detr,
    "resnet50": export_resnet50,
    "t5": export_t5,
    "vit": export_vit,
    "whisper": export_whisper,
}

if __name__ == "__main__":
    EXPORTERS[sys.argv[1]](sys.argv[2])
