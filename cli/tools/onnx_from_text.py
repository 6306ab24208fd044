"""Turns ONNX's text form into a model file. Usage: onnx_from_text TEXT MODEL"""

import sys
from pathlib import Path

import onnx.parser

if __name__ == "__main__":
    text, model = map(Path, sys.argv[1:])
    model.write_bytes(onnx.parser.parse_model(text.read_text()).SerializeToString())
