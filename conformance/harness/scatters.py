"""A `tercet.scatter` as MLIR text, and what it must give, worked out with NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

Shape = Sequence[int | str]
Combine = Callable[[np.ndarray, np.ndarray], np.ndarray]

# By name: the function, and the ops for floats and for integers. Order shows in `sub`.
COMBINERS: dict[str, tuple[Combine, str, str]] = {
    "add": (np.add, "addf", "addi"),
    "sub": (lambda old, update: update - old, "subf", "subi"),
    "mul": (np.multiply, "mulf", "muli"),
    "min": (np.minimum, "minimumf", "minsi"),
    "max": (np.maximum, "maximumf", "maxsi"),
}


def tensor(shape: Shape, element: str) -> str:
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


@dataclass
class Scatter:
    batch_dims: list[int]
    index_dims: list[int]
    update_dims: list[int]
    combiner: str | None = None
    drop: bool = False
    unique: bool = False

    def program(self, data: Shape, updates: Shape, element: str = "f32", index: str = "i64") -> str:
        """The entry takes the destination, the indices and the updates."""
        x, u = tensor(data, element), tensor(updates, element)
        i = tensor([*(updates[dim] for dim in self.batch_dims), len(self.index_dims)], index)
        region = ""
        if self.combiner:
            op = COMBINERS[self.combiner][2 if element.startswith("i") else 1]
            region = f"""{{
              ^bb0(%old: {element}, %update: {element}):
                %new = arith.{op} %update, %old : {element}
                tercet.yield %new : {element}
            }}"""
        return f"""func.func @main(%x: {x}, %i: {i}, %u: {u}) -> {x} {{
          %0 = tercet.scatter %u into %x[%i] batch_dims {self.batch_dims}
              index_dims {self.index_dims} update_dims {self.update_dims}
              {"drop_out_of_range" * self.drop} {"unique_indices" * self.unique}
              : {u} into {x}[{i}] {region}
          return %0 : {x}
        }}"""

    def apply(self, data: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        """Leaves out the windows that are not in range."""
        result = data.copy()
        window_dims = [dim for dim in range(updates.ndim) if dim not in self.batch_dims]
        targets = [self.update_dims[dim] for dim in window_dims]
        windows = updates.transpose(self.batch_dims + [window_dims[k] for k in np.argsort(targets)])
        extents = [1] * data.ndim
        for dim, target in zip(window_dims, targets, strict=True):
            extents[target] = updates.shape[dim]
        for batch in np.ndindex(indices.shape[:-1]):
            starts = [0] * data.ndim
            for dim, position in zip(self.batch_dims, batch, strict=True):
                if self.update_dims[dim] != -1:
                    starts[self.update_dims[dim]] = position
            for dim, index in zip(self.index_dims, indices[batch].tolist(), strict=True):
                starts[dim] = index + data.shape[dim] * (index < 0)
            box = tuple(slice(s, s + extent) for s, extent in zip(starts, extents, strict=True))
            if all(s.start >= 0 and s.stop <= n for s, n in zip(box, data.shape, strict=True)):
                new = windows[batch].reshape(extents)
                result[box] = (
                    COMBINERS[self.combiner][0](result[box], new) if self.combiner else new
                )
        return result
