"""Exports a model of Hugging Face with dynamic axes. Usage: export.py NAME OUT.onnx"""

import sys
from typing import Any

import torch
import transformers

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


EXPORTERS = {
    "bert": export_bert,
    "resnet50": export_resnet50,
    "t5": export_t5,
    "vit": export_vit,
    "whisper": export_whisper,
}

if __name__ == "__main__":
    EXPORTERS[sys.argv[1]](sys.argv[2])
