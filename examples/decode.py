"""One step of decoding: an int4 projection, scattered into a KV cache of any size.

The model is compiled once, then run on two caches and checked against NumPy. Last, every
back end is compared with the reference.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

PROGRAM = Path(os.environ["TERCET"]).absolute()

MODEL = """
<ir_version: 11, opset_import: ["": 24, "com.microsoft": 1]>
decode (float[batch, tokens, 256] x, float[batch, capacity, 128] cache, int64[batch] position)
    => (float[batch, capacity, 128] updated) {
  kv = com.microsoft.MatMulNBits<K = 256, N = 128, bits = 4, block_size = 32>(x, weight, scales)
  updated = TensorScatter<axis = 1>(cache, kv, position)
}
"""


def tercet(command: str) -> None:
    print("$ tercet", command, flush=True)
    subprocess.run([PROGRAM, *command.split()], check=True)


def write_model(random: np.random.Generator) -> np.ndarray:
    """Gives the weight as the model means it."""
    levels = random.integers(0, 16, (128, 8, 32), np.uint8)
    scales = random.random((128, 8), np.float32) / 64
    model = onnx.parser.parse_model(MODEL)
    packed = levels[..., 0::2] | levels[..., 1::2] << 4
    model.graph.initializer.append(numpy_helper.from_array(packed, "weight"))
    model.graph.initializer.append(numpy_helper.from_array(scales, "scales"))
    onnx.save(model, "decode.onnx")
    return np.reshape((levels - 8.0) * scales[..., None], (128, 256))


def main() -> None:
    random = np.random.default_rng(0)
    weight = write_model(random)
    tercet("compile decode.onnx -o decode.tct --donate cache=updated")
    tercet("inspect decode.tct")
    for batch, tokens, capacity in [(1, 1, 4096), (3, 7, 50)]:
        x = random.standard_normal((batch, tokens, 256), np.float32)
        cache = random.standard_normal((batch, capacity, 128), np.float32)
        position = random.integers(0, capacity - tokens, batch)
        np.save("x", x)
        np.save("cache", cache)
        np.save("position", position)
        inputs = "--input x=x.npy --input cache=cache.npy --input position=position.npy"
        tercet(f"run decode.tct {inputs} --output-dir out")

        for row, start in enumerate(position):
            cache[row, start : start + tokens] = x[row] @ weight.T
        error = np.abs(np.load("out/0.npy") - cache).max()
        print(f"  {batch} x {tokens} tokens into {capacity} places: within {error:.1e} of NumPy")
        if not error < 1e-5:
            sys.exit("The result is wrong.")
    tercet(f"check decode.onnx --donate cache=updated {inputs}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main()
