"""Draws one node from a schema and a recipe.

A recipe knows what a schema cannot say: which shapes and values are valid together. It names its
arguments, and the schema of the drawn version decides whether each is an input, an attribute or
not there at all. The schema also gives the element types and the attributes that a recipe omits.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import ml_dtypes
import numpy as np
import onnx
from onnx.defs import OpSchema

from fuzz.onnx.schemas import get_main_variable, is_float, list_types, name_operator

T = TypeVar("T")
Shape = tuple[int, ...]

# Integer attributes that may be 0 or 1 whatever the rest of the node is.
SWITCHES = {
    *("align_corners", "count_include_pad", "detect_negative", "detect_positive", "exclusive"),
    *("input_forget", "interleaved", "keepdims", "largest", "linear_before_reset"),
    *("noop_with_empty_axes", "periodic", "reverse", "rotary_interleaved", "saturate"),
    *("select_last_index", "storage_order", "upper"),
}


@dataclass
class Node:
    """An operator with its attributes, and the inputs of one call."""

    # With its domain, if that is not ONNX's.
    operator: str
    opset: int
    inputs: list[np.ndarray | None]
    attributes: dict[str, Any]
    # The type of each output, or None for one that is left out.
    outputs: list[np.dtype | None]
    # The positions of the inputs that must be constants.
    constants: set[int] = field(default_factory=set)
    # Which elements are specified, by the position of an output. The default is all.
    specified: dict[int, np.ndarray] = field(default_factory=dict)
    # How far an integer output may be off, where it is a rounded real number.
    slack: int = 0

    def __str__(self) -> str:
        def describe(x: np.ndarray | None) -> str:
            if x is None:
                return "none"
            return f"{x.dtype}{list(x.shape)}" + f"={x.tolist()}" * (x.size <= 8 and x.ndim < 2)

        attributes = ", ".join(
            f"{name}={'...' if isinstance(value, onnx.GraphProto | onnx.TensorProto) else value}"
            for name, value in self.attributes.items()
        )
        inputs = ", ".join(map(describe, self.inputs))
        return f"{self.operator}<{attributes}>({inputs}) at opset {self.opset}"


class Draw:
    """The choices behind one node.

    Two draws with one seed and another `call` differ only in what `size` gives and in what follows
    from that, so they are two calls of one model with dynamic sizes.
    """

    def __init__(self, schema: OpSchema, opset: int, dtype: np.dtype, seed: str, call: int) -> None:
        self.schema, self.opset, self.dtype, self.call = schema, opset, dtype, call
        self.name, self.version = schema.name, schema.since_version
        self.random = random.Random(seed)
        variables = sorted({each.type_str for each in (*schema.inputs, *schema.outputs)})
        self.types = {name: self.pick(*list_types(schema, name)) for name in variables}
        self.types[get_main_variable(schema)] = dtype

    def between(self, low: int, high: int) -> int:
        """Uses up one random number whatever the bounds are, which keeps calls in step."""
        return low + int(self.random.random() * (high - low + 1))

    def pick(self, *choices: T) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def flip(self) -> bool:
        return self.pick(False, True)

    def maybe(self, value: T) -> T | None:
        return self.pick(None, value)

    def each(self, count: int, *choices: T) -> list[T]:
        return [self.pick(*choices) for _ in range(count)]

    def real(self, low: float, high: float) -> float:
        return round(self.random.uniform(low, high), 2)

    def size(self, low: int = 1, high: int = 6) -> int:
        """May differ from call to call."""
        first, second, varies = self.between(low, high), self.between(low, high), self.flip()
        return second if varies and self.call else first

    def sizes(self, rank: int, low: int = 1, high: int = 6) -> Shape:
        return tuple(self.size(low, high) for _ in range(rank))

    def shape(self, least_rank: int = 0, most_rank: int = 4, may_be_empty: bool = False) -> Shape:
        low = 0 if may_be_empty and self.between(0, 4) == 0 else 1
        return self.sizes(self.between(least_rank, most_rank), low)

    def broadcasting_to(self, shape: Shape) -> Shape:
        tail = shape[self.between(0, len(shape)) if self.flip() else 0 :]
        return tuple(self.pick(size, size, 1) for size in tail)

    def signed(self, axis: int, rank: int) -> int:
        """Most operators count from the end only from opset 11 on."""
        return axis - rank if self.flip() and self.opset >= 11 else axis

    def axis(self, rank: int) -> int:
        return self.signed(self.between(0, rank - 1), rank)

    def axes(self, rank: int, least: int = 1) -> list[int]:
        chosen = self.random.sample(range(rank), self.between(min(least, rank), rank))
        return [self.signed(axis, rank) for axis in chosen]

    def has(self, name: str) -> bool:
        """Whether this version has that input or attribute."""
        return name in self.schema.attributes or any(x.name == name for x in self.schema.inputs)

    def code(self, variable: str) -> int:
        """A type variable, as an attribute spells it."""
        return onnx.helper.np_dtype_to_tensor_dtype(self.types[variable])

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.random.getrandbits(64))

    def uniform(self, shape: Shape, low: float, high: float) -> np.ndarray:
        return self.generator().uniform(low, high, shape)

    def integers(self, shape: Shape, low: int, end: int) -> np.ndarray:
        return self.generator().integers(low, end, shape)

    def values(self, shape: Shape, dtype: np.dtype | None = None) -> np.ndarray:
        """Moderate ones, whose sums and products every type of 16 bits holds."""
        dtype, generator = self.dtype if dtype is None else dtype, self.generator()
        if dtype == ml_dtypes.float8_e8m0fnu:
            return np.asarray(2.0 ** generator.integers(-3, 4, shape)).astype(dtype)
        if is_float(dtype):
            return np.asarray(generator.standard_normal(shape) * 1.5).astype(dtype)
        low = 0 if dtype.name.startswith(("u", "b")) else -7
        return np.asarray(generator.integers(low, 2 if dtype == np.bool_ else 8, shape)).astype(
            dtype
        )

    def extremes(self, shape: Shape, dtype: np.dtype | None = None) -> np.ndarray:
        """Integers from the whole range, or floats with zeros, ties, infinities and NaN."""
        values, generator = self.values(shape, dtype), self.generator()
        if values.dtype.kind in "iu":
            info = np.iinfo(values.dtype)
            others = generator.integers(info.min, info.max, shape, values.dtype, endpoint=True)
        elif is_float(values.dtype) and values.itemsize > 1:
            others = generator.choice([0, 1, -0.5, 2.5, -30, 30, np.inf, -np.inf, np.nan], shape)
        else:
            return values
        return np.where(generator.random(shape) < 0.4, others.astype(values.dtype), values)

    def node(self, *leading: object, outputs: Sequence[bool] = (True,), **named: object) -> Node:
        """A tuple stands for values of that shape, and None for what is left out."""
        formals = list(self.schema.inputs)
        given = [*leading, *(named.pop(formal.name, None) for formal in formals[len(leading) :])]
        inputs = [
            self.fit(value, self.types[formals[min(i, len(formals) - 1)].type_str], i)
            for i, value in enumerate(given)
        ]
        while inputs and inputs[-1] is None:
            inputs.pop()
        attributes = {
            name: named[name] if name in named else self.invent(attribute)
            for name, attribute in sorted(self.schema.attributes.items())
        }
        results = list(self.schema.outputs)
        is_variadic = results[-1].option == OpSchema.FormalParameterOption.Variadic
        types = [
            self.types[results[min(i, len(results) - 1)].type_str] if is_wanted else None
            for i, is_wanted in enumerate(outputs if is_variadic else outputs[: len(results)])
        ]
        while types[-1] is None:
            types.pop()
        present = {name: value for name, value in attributes.items() if value is not None}
        return Node(name_operator(self.schema), self.opset, inputs, present, types)

    def fit(self, value: object, dtype: np.dtype, position: int) -> np.ndarray | None:
        if value is None:
            return None
        if isinstance(value, tuple):
            return self.values(value, dtype)
        formal = self.schema.inputs[min(position, len(self.schema.inputs) - 1)]
        return np.asarray(value).astype(dtype) if formal.is_homogeneous else np.asarray(value)

    def invent(self, attribute: OpSchema.Attribute) -> object:
        default: Any = onnx.helper.get_attribute_value(attribute.default_value)
        if attribute.type == OpSchema.AttrType.FLOAT:
            return self.maybe(self.real(0.2, 1.9) * (default if default and default < 0 else 1))
        if attribute.name in SWITCHES:
            return self.pick(None, 0, 1)
        # A default must be accepted when it is spelt out.
        return self.maybe(default) if attribute.type != OpSchema.AttrType.STRINGS else None


Recipe = Callable[[Draw], Node]
RECIPES: dict[str, Recipe] = {}


def recipe(operators: str) -> Callable[[Recipe], Recipe]:
    """Registers a recipe for the operators, which spaces separate."""

    def register(function: Recipe) -> Recipe:
        RECIPES.update(dict.fromkeys(operators.split(), function))
        return function

    return register
