"""Seeded chains of `linalg.generic` with arbitrary indexing, against a run point by point."""

import itertools
import math
import os
import random

import numpy as np
import pytest

from conformance.kernels.cpu.programs import assert_same, whole

# Each is MLIR and Python for the next value of %c, from inputs %a and %b and an index %i.
BODIES = [
    ("%p = arith.muli %a, %b : i32\n%r = arith.addi %c, %p : i32", lambda a, b, c, i: c + a * b),
    ("%p = arith.muli %a, %b : i32\n%r = arith.addi %c, %p : i32", lambda a, b, c, i: c + a * b),
    (
        "%p = arith.xori %a, %b : i32\n%r = arith.maxsi %p, %c : i32",
        lambda a, b, c, i: max(a ^ b, c),
    ),
    ("%p = arith.addi %a, %i : i32\n%r = arith.subi %p, %c : i32", lambda a, b, c, i: a + i - c),
    ("%p = arith.muli %b, %i : i32\n%r = arith.addi %p, %c : i32", lambda a, b, c, i: b * i + c),
    ("%r = arith.subi %a, %b : i32", lambda a, b, c, i: a - b),
    ("%r = arith.addi %a, %zero : i32", lambda a, b, c, i: a),
]


class Chain:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.arguments, self.results = [], [], []
        self.values, self.types = {}, {}

    def define(self, name, value):
        sizes = [self.random.choice([size, "?"]) for size in value.shape]
        self.values[name] = value
        self.types[name] = f"tensor<{''.join(f'{size}x' for size in sizes)}i32>"
        return name

    def argument(self, shape):
        value = (np.asarray(whole(*shape)) + len(self.values) % 3).astype(np.int32)
        self.arguments.append(self.define(f"%x{len(self.values)}", np.asarray(value)))
        return self.arguments[-1]

    def index(self, loops):
        """An index expression, in Python's syntax, and a size that holds it."""
        if not loops or self.random.random() < 0.07:
            return self.random.choice([("0", 1), ("1", 3)])
        x, y = (self.random.randrange(len(loops)) for _ in range(2))
        if self.random.random() < 0.75:
            return f"d{x}", loops[x]
        return self.random.choice(
            [
                (f"d{x} + d{y}", loops[x] + loops[y]),
                (f"d{x} * 2 + d{y}", 2 * loops[x] + loops[y]),
                (f"{loops[x]} - d{x}", loops[x] + 1),
                (f"d{x} // 2", loops[x]),
                (f"(d{x} + d{y}) % 3", 3),
            ]
        )

    def fresh(self, indices):
        return self.argument([size for _, size in indices]), [text for text, _ in indices]

    def grow(self):
        choose, chance = self.random.choice, self.random.random
        loops, first = [], None
        if self.results:
            name = choose(self.results[-2:])
            shape = self.values[name].shape
            order = list(range(len(shape)))
            if chance() < 0.3:
                self.random.shuffle(order)
            loops = [shape[order.index(loop)] for loop in range(len(shape))]
            first = name, [f"d{loop}" for loop in order]
        while len(loops) < 4 and math.prod(loops) < 400 and chance() < (0.3 if first else 0.8):
            loops.append(choose([1, 1, 2, 3, 8, 9, 17, 35]))
        plain = [(f"d{loop}", size) for loop, size in enumerate(loops)]

        kept = [index for index in plain if chance() < 0.75]
        if chance() < 0.3:
            self.random.shuffle(kept)
        if chance() < 0.12:
            kept.append(self.index(loops))
        indices = [[self.index(loops) for _ in range(choose([0, 1, 2, 2, 3]))] for _ in range(2)]
        # Some operand has to give each loop its size.
        given = {text for text, _ in kept + indices[1]}
        given |= set(first[1]) if first else {text for text, _ in indices[0]}
        indices[1] += [index for index in plain if index[0] not in given]
        operands = [first or self.fresh(indices[0]), self.fresh(indices[1]), self.fresh(kept)]
        if chance() < 0.5:
            init = operands[2][0]
            filled = f"%f{len(self.values)}"
            self.values[filled] = np.zeros_like(self.values[init])
            self.types[filled] = kind = self.types[init]
            self.lines.append(
                f"{filled} = linalg.fill ins(%zero : i32) outs({init} : {kind}) -> {kind}"
            )
            operands[2] = filled, operands[2][1]
        self.add(loops, operands, *choose(BODIES))

    def add(self, loops, operands, body, function):
        dims = ", ".join(f"d{loop}" for loop in range(len(loops)))
        places = [eval(f"lambda {dims}: tuple([{', '.join(texts)}])") for _, texts in operands]
        a, b, c = (self.values[name].astype(object) for name, _ in operands)
        counted = self.random.randrange(len(loops)) if loops else None
        for point in itertools.product(*map(range, loops)):
            p, q, r = (place(*point) for place in places)
            value = function(a[p], b[q], c[r], point[counted] if loops else 0)
            c[r] = (value + 2**31) % 2**32 - 2**31

        name = f"%v{len(self.values)}"
        (x, y, z), texts = zip(*operands, strict=True)
        self.values[name], self.types[name] = c.astype(np.int32), self.types[z]
        self.results.append(name)
        maps = ", ".join(f"affine_map<({dims}) -> ({', '.join(text)})>" for text in texts)
        iterators = [
            "parallel" if f"d{loop}" in texts[2] else "reduction" for loop in range(len(loops))
        ]
        index = f"linalg.index {counted} : index" if loops else "arith.constant 0 : index"
        self.lines.append(f"""{name} = linalg.generic {{
            indexing_maps = [{maps.replace("//", "floordiv").replace("%", "mod")}],
            iterator_types = {str(iterators).replace("'", '"')}}}
            ins({x}, {y} : {self.types[x]}, {self.types[y]}) outs({z} : {self.types[z]}) {{
          ^bb0(%a: i32, %b: i32, %c: i32):
            %position = {index}
            %i = arith.index_cast %position : index to i32
            {body}
            linalg.yield %r : i32
        }} -> {self.types[z]}""")


@pytest.mark.parametrize("seed", range(int(os.environ.get("TERCET_GRAPHS", "100"))))
def test_random_generics(build, seed):
    chain = Chain(seed)
    for _ in range(4):
        chain.grow()
    results = [name for name in chain.results[:-1] if chain.random.random() < 0.3]
    results.append(chain.results[-1])
    types = ", ".join(chain.types[name] for name in results)
    arguments = ", ".join(f"{name}: {chain.types[name]}" for name in chain.arguments)
    lines = "\n".join(chain.lines)
    program = build(f"""func.func @main({arguments}) -> ({types}) {{
      %zero = arith.constant 0 : i32
      {lines}
      return {", ".join(results)} : {types}
    }}""")
    actual = program(*(chain.values[name] for name in chain.arguments))
    assert_same(actual, [chain.values[name] for name in results])
