"""The choices behind one program, which are made again each time that JAX traces it."""

import math
import random
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import jax
import jax.numpy as jnp

T = TypeVar("T")
Array: TypeAlias = jax.Array
# Each example has so many small integers, for indices and for other operands.
NOISE = 61


class Draw:
    def __init__(self, seed: str, noise: Array, is_oracle: bool = False) -> None:
        self.random, self.noise = random.Random(seed), noise
        # A step may then spell the same thing another way, around a fault of XLA.
        self.is_oracle = is_oracle

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def flip(self) -> bool:
        return self.pick(False, True)

    def some(self, choices: Sequence[T], least: int = 0) -> list[T]:
        """In any order."""
        return self.random.sample(
            list(choices), self.between(min(least, len(choices)), len(choices))
        )

    def order(self, count: int) -> list[int]:
        return self.random.sample(range(count), count)

    def axis(self, x: Array) -> int:
        return self.random.randrange(x.ndim)

    def data(self, shape: Sequence[int], dtype: jax.typing.DTypeLike = "int32") -> Array:
        """From -3 to 8, so an index is often out of range at either end."""
        turned = jnp.roll(self.noise, self.between(0, NOISE))
        return jnp.resize(turned, math.prod(shape)).reshape(shape).astype("int32").astype(dtype)

    def like(self, x: Array) -> Array:
        return self.data(x.shape, x.dtype)


Step = Callable[[Draw, Array], Array]
STEPS: list[Step] = []


def step(weight: int = 1) -> Callable[[Step], Step]:
    """Registers one. It takes and gives whole numbers, so that results are exact."""

    def register(function: Step) -> Step:
        STEPS.extend([function] * weight)
        return function

    return register
