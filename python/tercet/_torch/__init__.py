"""Models of PyTorch. They reach the compiler through PyTorch's own exporter, as ONNX."""
