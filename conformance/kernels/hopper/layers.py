"""Matmuls of activations and quantised weights."""

from conformance.harness.quantized import ALL, Factor, Matmul

# A weight's element, its scale, and its block along k.
FORMATS = {
    "int8": ("i8", "f32", None),
    "int4": ("i4", "f16", 128),
    "mxfp4": ("f4E2M1FN", "f8E8M0FNU", 32),
}


def make_layer(name: str, side: str, **sizes: int) -> Matmul:
    """The weight is on that side of the product, and the other factor is bf16."""
    element, scale, block = FORMATS[name]
    own = "m" if side == "left" else "n"
    blocks = {own: 1} | ({"k": block} if block else {})
    if side == "left":
        return Matmul(
            Factor("mk", element, scale, blocks, weights=ALL), Factor("kn", "bf16"), sizes
        )
    return Matmul(Factor("mk", "bf16"), Factor("kn", element, scale, blocks, weights=ALL), sizes)
