"""Random forms of single operators, for those whose options ONNX's node tests leave untried."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import ml_dtypes
import numpy as np

T = TypeVar("T")


@dataclass
class Form:
    # With its domain, if that is not ONNX's.
    operator: str
    inputs: Sequence[np.ndarray | None]
    # Those that are None are left out.
    attributes: Mapping[str, object]
    outputs: Sequence[str] = ("y",)
    # The positions of the inputs that are weights.
    weights: Sequence[int] = ()
    # Which elements are specified, by the position of an output. The default is all.
    specified: dict[int, np.ndarray] = field(default_factory=dict)


class Forms:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.makers: list[Callable[[], Form]] = [
            getattr(self, name) for name in dir(self) if name.startswith("make_")
        ]

    def pick(self, *choices: T) -> T:
        return choices[self.random.integers(len(choices))]

    def maybe(self, value: T) -> T | None:
        return self.pick(None, value)

    def normal(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape, np.float32)

    def below(self, bound: int, *shape: int, dtype: type = np.int64) -> np.ndarray:
        return self.random.integers(0, bound, shape).astype(dtype)

    def each(self, count: int, *choices: int) -> list[int]:
        return [self.pick(*choices) for _ in range(count)]

    def score_bias(self, batch: int, heads: int, tokens: int, keys: int) -> np.ndarray | None:
        return self.maybe(self.normal(self.pick(1, batch), self.pick(1, heads), tokens, keys))

    def padding(self, batch: int, tokens: int, keys: int) -> np.ndarray | None:
        """It keeps the first key, as the scores of a row with none would be rounded away."""
        mask = self.below(2, batch, tokens, keys, dtype=np.int32) | (np.arange(keys) == 0)
        return self.pick(None, self.below(keys, batch, dtype=np.int32) + 1, mask[:, 0], mask)

    def attention_options(self, heads: int) -> dict[str, object]:
        return {
            "num_heads": heads,
            "scale": self.maybe(0.3),
            "unidirectional": self.maybe(1),
            "mask_filter_value": self.maybe(-3.0),
        }

    def make_attention(self) -> Form:
        batch, heads, tokens, past = self.pick(1, 2), *self.each(2, 1, 3), self.pick(0, 2)
        widths = [heads * 4, heads * 4, heads * self.pick(4, 4 if past else 6)]
        inputs = [
            self.normal(batch, tokens, 5),
            self.normal(5, sum(widths)),
            self.normal(sum(widths)),
            self.padding(batch, tokens, past + tokens),
            self.normal(2, batch, heads, past, 4) if past else None,
            None if past else self.score_bias(batch, heads, tokens, tokens),
        ]
        options = self.attention_options(heads)
        options["qkv_hidden_sizes"] = widths if widths[0] != widths[2] else None
        return Form("com.microsoft.Attention", inputs, options, ["y", "present"][: 1 + (past > 0)])

    def make_multi_head_attention(self) -> Form:
        batch, heads, tokens, past = self.pick(1, 2), *self.each(2, 1, 3), self.pick(0, 0, 2)
        options = self.attention_options(heads)
        keys = tokens if options["unidirectional"] and tokens > 1 else self.pick(tokens, 5)
        widths, is_projected = (4, self.pick(4, 4, 6)), not past and self.pick(False, True)
        shapes = [
            (batch, heads, keys, n) if is_projected else (batch, keys, heads * n) for n in widths
        ]
        inputs = [
            self.normal(batch, tokens, heads * 4),
            *(self.normal(*shape) for shape in shapes),
            self.maybe(self.normal(heads * (4 + sum(widths)))),
            self.padding(batch, tokens, past + keys),
            self.score_bias(batch, heads, tokens, past + keys),
            *(self.normal(batch, heads, past, n) if past else None for n in widths),
        ]
        return Form("com.microsoft.MultiHeadAttention", inputs, options, "ykv" if past else "y")

    def make_group_query_attention(self) -> Form:
        groups, tokens, width = self.pick(1, 2), self.pick(1, 3), self.pick(16, 32)
        heads, past, rotates = groups * self.pick(1, 3), self.pick(0, 4), self.pick(0, 1)
        batch, total = 1 if past and tokens > 1 else self.pick(1, 2), past + tokens
        last = total - 1 - np.arange(batch) * self.pick(0, min(total - 1, 1))
        parts = [self.normal(batch, tokens, n * width) for n in (heads, groups, groups)]
        layouts: list[Sequence[np.ndarray | None]] = [parts, [np.concatenate(parts, 2), None, None]]
        inputs = [
            *self.pick(*layouts),
            *self.normal(2, batch, groups, past, width),
            last.astype(np.int32),
            np.array(total, np.int32),
            *(self.normal(2, 12, self.pick(width // 2, 8)) if rotates else [None, None]),
            self.maybe(self.below(9, batch, tokens)),
            self.score_bias(batch, heads, tokens, total),
        ]
        options = {
            "num_heads": heads,
            "kv_num_heads": groups,
            "do_rotary": rotates,
            "rotary_interleaved": self.maybe(1),
            "scale": self.maybe(0.3),
            "softcap": self.maybe(2.0),
            "local_window_size": self.pick(None, None, 1, 2),
        }
        filled = (np.arange(total) <= last[:, None])[..., None]
        specified = {0: filled[:, :tokens], 1: filled[:, None], 2: filled[:, None]}
        return Form("com.microsoft.GroupQueryAttention", inputs, options, "ykv", (), specified)

    def make_rotary_embedding(self) -> Form:
        (batch, heads, tokens), turned = self.each(3, 1, 2, 3), self.maybe(4)
        inputs = [
            self.pick(self.normal(batch, tokens, heads * 8), self.normal(batch, heads, tokens, 8)),
            self.pick(self.below(9, batch, tokens), np.array([2])),
            *self.normal(2, 9, (turned or 8) // 2),
        ]
        options: dict[str, object] = {"interleaved": self.maybe(1), "rotary_embedding_dim": turned}
        options["num_heads"] = heads if turned else self.maybe(heads)
        return Form("com.microsoft.RotaryEmbedding", inputs, options)

    def make_skip_normalization(self) -> Form:
        name, optional = self.pick(("SkipLayer", 2), ("SkipSimplifiedLayer", 1))
        skip = self.normal(*self.pick((2, 3, 8), (1, 3, 8), (3, 8)))
        inputs = [self.normal(2, 3, 8), skip, self.normal(8)]
        return Form(
            f"com.microsoft.{name}Normalization",
            [*inputs, *map(self.maybe, self.normal(optional, 8))],
            {"epsilon": self.maybe(0.1)},
            self.pick(["y"], ["y", "", "", "sum"]),
        )

    def make_embed_normalization(self) -> Form:
        words, segments, mask, positions = (
            self.below(n, 2, 3, dtype=np.int32) for n in (9, 2, 2, 5)
        )
        segmented = self.pick((None, None), (segments, self.normal(2, 8)))
        inputs = [words, segmented[0], self.normal(9, 8), self.normal(5, 8), segmented[1]]
        inputs += [*self.normal(2, 8), self.maybe(mask), self.pick(None, positions, positions[:1])]
        outputs = ["y", "lengths", "sum"][: self.pick(2, 3)]
        name = "com.microsoft.EmbedLayerNormalization"
        return Form(name, inputs, {"epsilon": self.maybe(0.1)}, outputs, range(2, 7))

    def make_gelu(self) -> Form:
        name, count = self.pick(("Gelu", 0), ("BiasGelu", 1), ("FastGelu", 1), ("QuickGelu", 0))
        return Form(f"com.microsoft.{name}", [self.normal(2, 3, 7) * 3, *self.normal(count, 7)], {})

    def make_fused_matmul(self) -> Form:
        options: dict[str, object] = {"alpha": self.maybe(0.5)}
        factors = []
        for name, sizes in ("A", (4, 5)), ("B", (5, 6)):
            factor = self.normal(2, 3, *sizes)
            options[f"trans{name}"], options[f"transBatch{name}"] = last, first = self.each(2, 0, 1)
            factors.append(np.moveaxis(factor.swapaxes(3 - last, 3), 2, 0 if first else 2))
        return Form("com.microsoft.FusedMatMul", factors, options)

    def make_integer_matmul(self) -> Form:
        columns = self.pick((), (6,))
        right = self.below(256, 16, 6, dtype=self.pick(np.int8, np.uint8))
        scale, bias = self.normal(*columns) / 99, self.maybe(self.normal(6))
        zero = self.maybe(self.below(256, *columns, dtype=right.dtype.type))
        if self.pick(False, True):
            inputs = [self.normal(2, 3, 16), right, scale, zero, bias]
            return Form("com.microsoft.DynamicQuantizeMatMul", inputs, {}, weights=range(1, 5))
        left, own = self.below(256, 2, 3, 16, dtype=np.uint8), self.below(256, dtype=np.uint8)
        inputs = [left, right, self.normal() / 99, scale, self.maybe(own), zero, bias]
        return Form("com.microsoft.MatMulIntegerToFloat", inputs, {}, weights=(1, 3, 5, 6))

    def make_gather_block_quantized(self) -> Form:
        dtype, bits = self.pick(
            (ml_dtypes.int4, 4), (ml_dtypes.uint4, 4), (np.uint8, 4), (np.uint8, 8)
        )
        gathered, quantized = (0, 1) if dtype is np.uint8 else self.each(2, 0, 1)

        def fill(length: int) -> np.ndarray:
            if dtype is np.uint8:
                return self.below(256, 6, -(-length * bits // 8), dtype=dtype)
            return np.moveaxis(self.below(16, length, 6, dtype=dtype), 0, quantized)

        scales = np.moveaxis(self.normal(3, 6), 0, quantized)
        inputs = [fill(self.pick(40, 48)), self.below(12, 2, 2) - 6, scales, self.maybe(fill(3))]
        options = {"block_size": 16, "bits": bits}
        options |= {"gather_axis": gathered, "quantize_axis": quantized}
        return Form("com.microsoft.GatherBlockQuantized", inputs, {**options}, weights=(0, 2, 3))

    def make_transposed_convolution(self) -> Form:
        rank, groups, channels, filters = self.each(4, 1, 2, 3)
        strides = self.each(rank, 1, 2, 3)
        kernel = [self.pick(stride, 2 * stride, 3, 4) for stride in strides]
        inputs = [
            self.normal(self.pick(1, 2), groups * channels, *self.each(rank, 7, 8)),
            self.normal(groups * channels, filters, *kernel),
            self.maybe(self.normal(groups * filters)),
        ]
        options = {
            "group": groups,
            "strides": strides,
            "dilations": self.maybe(self.each(rank, 1, 2)),
            "pads": self.maybe(self.each(2 * rank, 0, 1, 3)),
            "output_padding": self.maybe([self.pick(0, stride - 1) for stride in strides]),
        }
        return Form("ConvTranspose", inputs, options, weights=self.pick((), (1, 2)))

    def make_recurrence(self) -> Form:
        name, gates, states = self.pick(("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2))
        direction, ways = self.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
        steps, batch, hidden = self.each(3, 1, 3, 5)
        inputs = [
            self.normal(steps, batch, 4),
            *(self.normal(ways, gates * hidden, width) for width in (4, hidden)),
            self.maybe(self.normal(ways, 2 * gates * hidden)),
            self.maybe(self.below(steps, batch, dtype=np.int32) + 1),
            *map(self.maybe, self.normal(states, ways, batch, hidden)),
            self.maybe(self.normal(ways, 3 * hidden)) if name == "LSTM" else None,
        ]
        options = {"direction": direction, "hidden_size": hidden, "clip": self.maybe(1.5)}
        options["linear_before_reset"] = self.maybe(1) if name == "GRU" else None
        options["input_forget"] = self.maybe(1) if name == "LSTM" else None
        return Form(name, inputs, options, "yhc"[: 1 + states], self.pick((), (1, 2, 3)))

    def make_pool(self) -> Form:
        name, rank = self.pick("MaxPool", "AveragePool", "LpPool"), self.pick(1, 2, 3)
        options = {
            "kernel_shape": self.each(rank, 2, 3),
            "strides": self.maybe(self.each(rank, 1, 2, 3)),
            "dilations": self.maybe(self.each(rank, 1, 2)),
            "pads": self.maybe(self.each(2 * rank, 0, 1)),
            "ceil_mode": self.maybe(1),
            "count_include_pad": self.maybe(1) if name == "AveragePool" else None,
        }
        outputs = self.pick("y", "yi") if name == "MaxPool" else "y"
        return Form(name, [self.normal(2, 3, *self.each(rank, 5, 6, 7))], options, outputs)

    def make_resize(self) -> Form:
        mode = self.pick("nearest", "linear", "cubic")
        scales = np.array([1, 1, *(self.pick(0.5, 1, 1.5, 2, 4) for _ in "hw")], np.float32)
        options: dict[str, object] = {
            "mode": mode,
            "coordinate_transformation_mode": self.pick(
                "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
            ),
            "nearest_mode": self.pick(None, "round_prefer_ceil", "floor", "ceil"),
            "exclude_outside": self.maybe(1) if mode == "cubic" else None,
        }
        sizes = self.maybe(np.array([2, 3, *self.each(2, 3, 9, 17)]))
        inputs = [self.normal(2, 3, 4, 6), None, scales if sizes is None else None, sizes]
        return Form("Resize", inputs, options, weights=self.pick((), (2, 3)))

    def make_fourier_transform(self) -> Form:
        inverse, one_sided = self.each(2, 0, 1)
        parts = 1 + inverse if one_sided else self.pick(1, 2)
        length, axis = self.maybe(np.array(self.pick(4, 7))), self.maybe(np.array(self.pick(1, -2)))
        # Given more bins than a real signal has, ONNX Runtime differs from ONNX's reference.
        length = None if inverse and one_sided else length
        inputs = [self.normal(2, self.pick(5, 8), 6, parts), length, axis]
        options: dict[str, object] = {"inverse": inverse, "onesided": one_sided}
        return Form("DFT", inputs, options, weights=self.pick((), (1, 2)))

    def make_short_time_transform(self) -> Form:
        length, step = self.pick(5, 8), np.array(self.pick(1, 3))
        inputs = [self.normal(2, 21, 1), step, self.maybe(self.normal(length)), np.array(length)]
        return Form("STFT", inputs, {"onesided": self.maybe(0)}, weights=self.pick((), (1, 2, 3)))
