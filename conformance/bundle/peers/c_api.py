"""Calls a compiled matmul through Tercet's C API, in the process that has the peers."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

import torch

TERCET_TYPE_BF16 = 11


class Session:
    """An artifact with its bf16 inputs on the GPU. It lasts as long as the process."""

    def __init__(self, library: Path, artifact: Path, inputs: Sequence[torch.Tensor]) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.tercetErrorGetMessage.restype = ctypes.c_char_p
        options = self.create("SessionOptionsCreate")
        self.invoke("SessionOptionsSetDevices", options, b"hopper")
        program = self.create("ProgramLoad", bytes(artifact))
        self.session = self.create("SessionCreate", program, options)
        self.inputs = (ctypes.c_void_p * len(inputs))(*map(self.upload, range(len(inputs)), inputs))
        self.output = self.create("TensorCreate")

    def invoke(self, name: str, *arguments: object) -> None:
        function = self.library["tercet" + name]
        function.restype = ctypes.c_void_p
        words = (ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments)
        if error := function(*words):
            raise RuntimeError(self.library.tercetErrorGetMessage(ctypes.c_void_p(error)).decode())

    def create(self, name: str, *arguments: object) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self.invoke(name, *arguments, ctypes.byref(handle))
        return handle

    def upload(self, position: int, value: torch.Tensor) -> ctypes.c_void_p:
        host, tensor = value.cpu().contiguous(), self.create("TensorCreate")
        sizes = (ctypes.c_int64 * host.ndim)(*host.shape)
        self.invoke(
            "TensorBorrow", tensor, TERCET_TYPE_BF16, host.ndim, sizes, host.data_ptr(), host.nbytes
        )
        self.invoke("TensorMoveToDevice", tensor, self.session, position)
        return tensor

    def __call__(self) -> None:
        outputs = ctypes.byref(self.output)
        self.invoke("SessionCall", self.session, self.inputs, len(self.inputs), outputs, 1)

    def read(self, *shape: int) -> torch.Tensor:
        host = torch.empty(shape, dtype=torch.bfloat16)
        self.invoke("TensorRead", self.output, host.data_ptr(), host.nbytes)
        return host.cuda()
