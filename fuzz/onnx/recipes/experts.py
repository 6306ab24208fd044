"""Mixtures of experts."""

import numpy as np

from fuzz.onnx.draw import Draw, Node, recipe


@recipe("com.microsoft.MoE com.microsoft.QMoE")
def mixture(d: Draw) -> Node:
    experts, width, hidden = d.pick(1, 3, 8), d.pick(32, 64), d.pick(32, 64)
    shape, is_quantized = d.sizes(d.pick(1, 2), 1, 5), d.name == "QMoE"
    tokens, bits, block = int(np.prod(shape)), d.pick(4, 8), d.pick(None, 16, 32)
    activation = "swiglu" if is_quantized else d.pick("swiglu", "relu", "gelu", "silu", "identity")
    is_swiglu, has_zero_points = activation == "swiglu", bool(block) and d.flip()
    d.types |= {"T1": np.dtype(np.uint8), "T2": d.dtype}
    layers: dict[str, object] = {}
    for name, rows, depth in ("fc1", hidden * (1 + is_swiglu), width), ("fc2", width, hidden):
        layers[f"{name}_experts_bias"] = d.maybe((experts, rows))
        if not is_quantized:
            layers[f"{name}_experts_weights"] = d.uniform((experts, rows, depth), -0.2, 0.2)
            continue
        blocks = (depth // block,) if block else ()
        layers[f"{name}_experts_weights"] = d.integers((experts, rows, depth * bits // 8), 0, 256)
        layers[f"{name}_scales"] = d.uniform((experts, rows, *blocks), 0.1, 0.3) / 2**bits
        if has_zero_points:
            packed = -(-sum(blocks) * bits // 8)
            layers[f"{name}_zero_points"] = d.integers((experts, rows, packed), 0, 256)
    # No two scores of a token tie.
    scores = d.uniform((tokens, experts), 0, 1).argsort(1) / 4
    return d.node(
        (*shape, width),
        scores,
        **layers,
        router_weights=d.maybe(d.uniform((tokens, experts), 0.1, 1)),
        k=d.between(1, min(experts, 3)),
        activation_type=activation,
        swiglu_fusion=int(is_swiglu),
        normalize_routing_weights=d.pick(None, 0, 1),
        expert_weight_bits=bits,
        block_size=block,
        outputs=(True,),
    )
