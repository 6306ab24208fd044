"""Writes scaled matmuls in MLIR, with values for which every sum is exact."""

from dataclasses import dataclass, field

import numpy as np

from conformance.harness.tensor_files import TYPES_BEYOND_NUMPY, count_memory_bits, pack

DTYPES: dict[str, type[np.generic]] = {
    "i8": np.int8,
    "u8": np.uint8,
    "f16": np.float16,
    "f32": np.float32,
    **{name: dtype for name, (dtype, _) in TYPES_BEYOND_NUMPY.items()},
}
INTEGERS = {"i4": (-8, 7), "u4": (0, 15), "i8": (-128, 127), "u8": (0, 255)}
FLOATS = ["f32", "f16", "bf16", "f8E4M3FN", "f8E5M2", "f6E2M3FN", "f6E3M2FN", "f4E2M1FN"]
SCALES = ["f32", "f16", "bf16", "f8E8M0FNU"]
ALL = ("elements", "scale", "zero")

Sizes = dict[str, int]


def draw_elements(random: np.random.Generator, name: str, shape: list[int]) -> np.ndarray:
    """Mostly small, with enough of an integer type's whole range to show a mistake."""
    if name in INTEGERS:
        least, most = INTEGERS[name]
        wide = random.integers(least, most + 1, shape)
        values = np.where(random.random(shape) < 0.15, wide, wide % 16 + max(least, -8))
    else:
        values = random.integers(-8, 9, shape) / 2
    return np.asarray(values).astype(DTYPES[name])


@dataclass(frozen=True)
class Factor:
    """One side of the product. Its dimensions are named by the letters b, m, n and k."""

    dims: str
    element: str = "f32"
    scale: str | None = None
    # The block size of each dimension along which the scale and the zero point change.
    blocks: Sizes = field(default_factory=dict)
    has_zero_point: bool = False
    # Which of `ALL` are constants.
    weights: tuple[str, ...] = ()

    def list_parts(self) -> list[str]:
        return ["elements"] + ["scale"] * bool(self.scale) + ["zero"] * self.has_zero_point

    def get_type(self, part: str) -> str:
        return self.scale if self.scale and part == "scale" else self.element

    def get_blocks(self, part: str) -> Sizes:
        blocks = dict.fromkeys(self.dims, 1) if part == "elements" else self.blocks
        return {dim: blocks[dim] for dim in self.dims if dim in blocks}

    def draw(self, random: np.random.Generator, part: str, sizes: Sizes) -> np.ndarray:
        shape = [-(-sizes[dim] // block) for dim, block in self.get_blocks(part).items()]
        if part == "scale":
            return np.asarray(2.0 ** random.integers(0, 2, shape)).astype(
                DTYPES[self.get_type(part)]
            )
        values = draw_elements(random, self.element, shape)
        return (
            values
            if part == "elements"
            else np.asarray(values.astype(int) % 8).astype(values.dtype)
        )

    def dequantize(self, parts: dict[str, np.ndarray], sizes: Sizes) -> np.ndarray:
        def spread(part: str, default: int) -> np.ndarray:
            if part not in parts:
                return np.array(default)
            grid = dict(zip(self.dims, np.indices([sizes[dim] for dim in self.dims]), strict=True))
            at = tuple(grid[dim] // block for dim, block in self.get_blocks(part).items())
            return np.asarray(parts[part].astype(float)[at])

        return np.asarray((spread("elements", 0) - spread("zero", 0)) * spread("scale", 1))


def write_tensor_type(sizes: list[int | str], element: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in sizes)}{element.replace('u', 'i')}>"


def write_extension(result: str, value: str, source: str, target: str) -> str:
    if source == target:
        return f"{result} = arith.bitcast {value} : {source} to {target}\n"
    op = "extf" if source not in INTEGERS else "sitofp" if target == "f32" else "extsi"
    if source[0] == "u":
        op = op.replace("si", "ui")
    return f"{result} = arith.{op} {value} : {source.replace('u', 'i')} to {target}\n"


def write_resources(weights: dict[str, np.ndarray]) -> str:
    """What follows a program whose constants are `dense_resource<NAME>`."""
    entries = ", ".join(
        f'{name}: "0x40000000{pack(value, count_memory_bits(value.dtype)).hex()}"'
        for name, value in weights.items()
    )
    return f"\n{{-# dialect_resources: {{ builtin: {{ {entries} }} }} #-}}"


class Matmul:
    """`a` times `b`. A size is static if it is in `static`, as those of a weight must be."""

    def __init__(
        self, a: Factor, b: Factor, static: Sizes, seed: int = 0, sums: str = "f32"
    ) -> None:
        self.factors, self.static, self.sums = {"a": a, "b": b}, static, sums
        self.random = np.random.default_rng(seed)
        self.result = "".join(dim for dim in "bmn" if dim in a.dims + b.dims)
        self.weights = {
            (side, part): factor.draw(self.random, part, static)
            for side, factor in self.factors.items()
            for part in factor.list_parts()
            if part in factor.weights
        }

    def get_type(self, blocks: Sizes, element: str) -> str:
        return write_tensor_type(
            [-(-self.static[d] // n) if d in self.static else "?" for d, n in blocks.items()],
            element,
        )

    def write_empty(self, name: str, dims: str) -> str:
        dynamic = ", ".join(f"%size_{dim}" for dim in dims if dim not in self.static)
        tensor = self.get_type(dict.fromkeys(dims, 1), self.sums)
        return f"{name} = tensor.empty({dynamic}) : {tensor}\n"

    def write_dequantization(self, side: str) -> str:
        factor, kind = self.factors[side], "f" if self.sums == "f32" else "i"
        parts = factor.list_parts()
        whole = self.get_type(factor.get_blocks("elements"), self.sums)
        maps = [
            f"affine_map<({', '.join(factor.dims)}) -> ("
            + ", ".join(f"{dim} floordiv {n}" for dim, n in factor.get_blocks(part).items())
            + ")>"
            for part in [*parts, "elements"]
        ]
        body = "".join(
            write_extension(f"%{p}1", f"%{p}", factor.get_type(p), self.sums) for p in parts
        )
        value = "%elements1"
        for part, op in [("zero", "sub"), ("scale", "mul")]:
            if part in parts:
                body += f"%{op} = arith.{op}{kind} {value}, %{part}1 : {self.sums}\n"
                value = f"%{op}"
        arguments = ", ".join(f"%{p}: {factor.get_type(p).replace('u', 'i')}" for p in parts)
        types = ", ".join(self.get_type(factor.get_blocks(p), factor.get_type(p)) for p in parts)
        return f"""{self.write_empty(f"%{side}_empty", factor.dims)}
            %{side} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
                iterator_types = [{", ".join(['"parallel"'] * len(factor.dims))}]}}
              ins({", ".join(f"%{side}_{part}" for part in parts)} : {types})
              outs(%{side}_empty : {whole}) {{
            ^bb0({arguments}, %unused: {self.sums}):
              {body} linalg.yield {value} : {self.sums}
            }} -> {whole}
            """

    def write(self) -> str:
        arguments, text, resources, known = [], "", {}, set(self.static)
        for side, factor in self.factors.items():
            for part in factor.list_parts():
                name, element = f"{side}_{part}", factor.get_type(part)
                tensor = self.get_type(factor.get_blocks(part), element)
                if (value := self.weights.get((side, part))) is None:
                    arguments.append(
                        f"%{name}: {tensor}" + " {tercet.unsigned}" * (element[0] == "u")
                    )
                    continue
                text += f"%{name} = arith.constant dense_resource<{name}> : {tensor}\n"
                resources[name] = value
            for position, dim in enumerate(factor.dims):
                if dim not in known:
                    known.add(dim)
                    tensor = self.get_type(factor.get_blocks("elements"), factor.element)
                    text += f"%at_{dim} = arith.constant {position} : index\n"
                    text += f"%size_{dim} = tensor.dim %{side}_elements, %at_{dim} : {tensor}\n"
        operands = [self.factors["a"].dims, self.factors["b"].dims, self.result]
        a, b, c = (self.get_type(dict.fromkeys(dims, 1), self.sums) for dims in operands)
        loops = ", ".join(self.result + "k")
        maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(dims)})>" for dims in operands)
        return f"""func.func @main({", ".join(arguments)}) -> {c} {{
            {text} {self.write_dequantization("a")} {self.write_dequantization("b")}
            {self.write_empty("%empty", self.result)}
            %nothing = arith.constant {"0.0" if self.sums == "f32" else "0"} : {self.sums}
            %start = linalg.fill ins(%nothing : {self.sums}) outs(%empty : {c}) -> {c}
            %c = linalg.contract indexing_maps = [{maps}]
                ins(%a, %b : {a}, {b}) outs(%start : {c}) -> {c}
            return %c : {c}
            }}{write_resources(resources)}"""

    def draw_call(self, **dynamic: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Gives inputs, and their result."""
        sizes, inputs, sides = dynamic | self.static, [], []
        for side, factor in self.factors.items():
            parts = {}
            for part in factor.list_parts():
                if (value := self.weights.get((side, part))) is None:
                    inputs.append(value := factor.draw(self.random, part, sizes))
                parts[part] = value
            sides.append(factor.dequantize(parts, sizes))
        formula = f"{self.factors['a'].dims},{self.factors['b'].dims}->{self.result}"
        if self.sums == "i32":
            return inputs, np.einsum(formula, *sides).astype(np.int32)
        assert np.einsum(formula, *map(abs, sides)).max(initial=0) < 2**22, "a sum is not exact"
        return inputs, np.einsum(formula, *sides).astype(np.float32)
