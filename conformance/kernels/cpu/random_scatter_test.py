"""Random scatters against NumPy, bit for bit, at several thread counts."""

import math
import os
import random

import ml_dtypes
import numpy as np
import pytest

from conformance.harness.programs import Refused
from conformance.harness.scatters import Scatter
from conformance.kernels.cpu.programs import assert_same

ELEMENTS = {
    "f32": np.float32,
    "f64": np.float64,
    "f16": np.float16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "i64": np.int64,
    "i8": np.int8,
    "i4": ml_dtypes.int4,
}
INDICES = {"i64": np.int64, "i32": np.int32, "i16": np.int16}
FLAGS = [[], [], ["--cpu=x86-64"], ["--disable=vectorization"], ["--disable=buffer-promotion"]]


def draw_scatter(draw):
    """Gives the scatter, and the shapes of its destination and updates."""
    rank = draw.randint(1, 4)
    index_dims = draw.sample(range(rank), draw.choice([0, 1, 1, 1, 2, 2, 3]) % (rank + 1))
    # Each dimension of the updates, as the one that it steps along and whether it is a batch.
    dims = [
        (dim, dim not in index_dims and draw.random() < 0.35)
        for dim in range(rank)
        if draw.random() < (0.3 if dim in index_dims else 0.9)
    ]
    if draw.random() < 0.25:
        draw.shuffle(dims)
    for _ in range(draw.choice([0, 1, 1, 1, 2])):
        dims.insert(draw.choice([0, draw.randint(0, len(dims))]), (-1, True))
    scatter = Scatter(
        [position for position, (_, is_batch) in enumerate(dims) if is_batch],
        index_dims,
        [dim for dim, _ in dims],
        combiner=draw.choice([None, "add", "sub", "sub", "max"]),
        drop=draw.random() < 0.4,
    )
    while True:
        data = [draw.choice([1, 2, 3, 8, 17, 70, 200, 2500]) for _ in range(rank)]
        updates = [
            draw.choice([0, 1, 2, 5, 5, 64, 64, 150, 150, 3000, 3000])
            if dim == -1
            else draw.choice(
                [data[dim]] * 2 * (dim not in index_dims) + [draw.randint(1, data[dim])]
            )
            for dim, _ in dims
        ]
        vectors = math.prod(updates[dim] for dim in scatter.batch_dims)
        if max(math.prod(data), math.prod(updates)) <= 500_000 and vectors <= 15_000:
            return scatter, data, updates


@pytest.mark.parametrize("seed", range(int(os.environ.get("TERCET_GRAPHS", "48"))))
def test_random_scatter(build, seed):
    draw, values = random.Random(seed), np.random.default_rng(seed)
    scatter, shape, update_shape = draw_scatter(draw)
    element, index = draw.choice(list(ELEMENTS)), draw.choice(list(INDICES))
    data, updates = (
        values.uniform(-2, 2, size).astype(ELEMENTS[element]) for size in (shape, update_shape)
    )
    batch = [update_shape[dim] for dim in scatter.batch_dims]
    indices = np.zeros([*batch, len(scatter.index_dims)], INDICES[index])
    for component, dim in enumerate(scatter.index_dims):
        extent = dict(zip(scatter.update_dims, update_shape, strict=True)).get(dim, 1)
        starts = values.integers(-scatter.drop, shape[dim] - extent + 1 + scatter.drop, batch)
        indices[..., component] = starts - shape[dim] * values.integers(0, 2, batch)

    chance = draw.choice([0, 0.5, 1])
    declared = [["?" if draw.random() < chance else n for n in s] for s in (shape, update_shape)]
    call = build(scatter.program(*declared, element, index), *draw.choice(FLAGS))
    expected = scatter.apply(data, indices, updates)
    for threads in (1, 2, 7):
        (actual,) = call(data, indices, updates, threads=threads)
        assert_same([actual.astype(float)], [expected.astype(float)])

    if indices.size and not scatter.drop:
        position = draw.randrange(indices.size)
        size = shape[scatter.index_dims[position % len(scatter.index_dims)]]
        indices.flat[position] = bad = draw.choice([size, -size - 1, np.iinfo(indices.dtype).min])
        with pytest.raises(Refused, match=f"index {bad} .*out of range .* size {size}$"):
            call(data, indices, updates)


@pytest.mark.parametrize("window", [[], [3], [100], [5000]])
def test_unique_indices_are_shared_among_threads(build, window):
    values = np.random.default_rng(0)
    rows = 200_000 // math.prod(window) if window else 20_000
    scatter = Scatter([0], [0], [-1, 1][: 1 + len(window)], "add", unique=True)
    data = values.standard_normal([2 * rows, *window], np.float32)
    updates = values.standard_normal([rows, *window], np.float32)
    indices = values.permutation(2 * rows)[:rows, None]
    call = build(scatter.program(["?", *window], ["?", *window]))
    assert_same(call(data, indices, updates, threads=5), [scatter.apply(data, indices, updates)])
