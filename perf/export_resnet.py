"""Exports microsoft/resnet-50 with a dynamic batch. Usage: export_resnet.py OUT.onnx"""

import sys

import torch
from transformers import ResNetForImageClassification

if __name__ == "__main__":
    model = ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    torch.onnx.export(
        model,
        (torch.zeros(2, 3, 224, 224),),
        sys.argv[1],
        input_names=["pixel_values"],
        output_names=["logits"],
        dynamic_axes={"pixel_values": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
