"""Random short expressions in mixed types, one to a kernel. Instruction selection has rules for
such chains that no single op meets. TERCET_TEST_SEEDS asks for more of them."""

import os
import random
import re

import ml_dtypes
import numpy as np
import pytest

from conformance.harness.scalar_ops import check_pairs

INTEGERS = ["i1", "i4", "i8", "i8", "i8", "i16", "i16", "i32", "i64"]
FLOATS = ["f16", "bf16", "f32", "f64", "f8E4M3FN"]
INPUTS = [
    ("i8", np.int8), ("i16", np.int16), ("f16", np.float16), ("i8", np.int8),
    ("i4", ml_dtypes.int4), ("bf16", ml_dtypes.bfloat16), ("i32", np.int32), ("i1", bool),
]  # fmt: skip


def count_bits(kind):
    return int(re.search(r"\d+", kind)[0])


class Expression:
    """A value is its name and its type."""

    def __init__(self, chance, element):
        self.chance, self.lines = chance, []
        self.values = [("%a", element), ("%b", element)]
        while self.values[-1][0] in ("%a", "%b") or (len(self.values) < 7 and self.one_in(3 / 2)):
            self.values.append(self.step(self.values[-1]))

    def get_case(self):
        name, kind = self.values[-1]
        return "\n".join(self.lines).replace(name, "%y"), kind

    def one_in(self, count):
        return self.chance.random() * count < 1

    def among(self, words):
        return self.chance.choice(words.split())

    def add(self, text, kind):
        name = f"%t_{len(self.lines)}_"
        self.lines.append(f"{name} = {text}")
        return name, kind

    def apply(self, op, *operands, result=None):
        kind = operands[-1][1]
        return self.add(f"{op} {', '.join(name for name, _ in operands)} : {kind}", result or kind)

    def constant(self, kind, value=None):
        if value is None and kind in FLOATS:
            value = self.among("0.0 1.0 -2.0 0.5")
        elif value is None:
            value = int(self.among("0 1 2 3 7 8 15 127 255 -1 -8")) % 2 ** count_bits(kind)
        return self.add(f"arith.constant {value} : {kind}", kind)

    def compare(self, x, y):
        if x[1] in FLOATS:
            op = "arith.cmpf " + self.among("oeq one olt ogt ueq uge")
        else:
            op = "arith.cmpi " + self.among("eq ne slt sle sgt sge ult uge")
        return self.apply(op + ",", x, y, result="i1")

    def cast(self, x, to):
        name, kind = x
        narrows = count_bits(to) < count_bits(kind)
        if kind == to:
            return x
        if kind in INTEGERS and to in INTEGERS:
            op = "trunci" if narrows else self.among("extsi extui")
        elif kind in INTEGERS:
            op = self.among("sitofp uitofp")
        elif to in INTEGERS:
            # A conversion would leave most results unspecified.
            return self.cast(self.compare(x, self.constant(kind)), to)
        elif count_bits(kind) == count_bits(to):
            return self.cast(self.cast(x, "f32"), to)
        else:
            op = "truncf" if narrows else "extf"
        return self.add(f"arith.{op} {name} : {kind} to {to}", to)

    def step(self, x):
        if self.one_in(4):
            return self.cast(x, self.chance.choice(INTEGERS * 2 + FLOATS))
        if self.one_in(5):
            x = self.cast(x, self.chance.choice(INTEGERS))
        kind, earlier = x[1], self.chance.choice(self.values[:-1])
        y = self.constant(kind) if self.one_in(4) else self.cast(earlier, kind)
        x, y = self.chance.sample([x, y], 2)
        if self.one_in(7):
            return self.compare(x, y)
        if self.one_in(6):
            other = self.cast(self.chance.choice(self.values), earlier[1])
            return self.apply("arith.select", self.compare(x, y), earlier, other)
        if kind in FLOATS:
            return self.apply("arith." + self.among("maximumf minnumf mulf subf addf"), x, y)
        if self.one_in(5):
            amount = self.apply("arith.andi", y, self.constant(kind, count_bits(kind) - 1))
            return self.apply("arith." + self.among("shli shrsi shrui"), x, amount)
        if self.one_in(8):
            return self.apply("math." + self.among("absi ctlz cttz ctpop"), x)
        ops = """addi subi muli muli andi ori xori minsi maxsi minui maxui divsi remsi divui remui
            floordivsi ceildivsi"""
        return self.apply("arith." + self.among(ops), x, y)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TERCET_TEST_SEEDS", len(INPUTS)))))
def test_devices_agree_with_the_reference(tmp_path, seed):
    chance, (element, dtype) = random.Random(seed), INPUTS[seed % len(INPUTS)]
    half = 2 ** (count_bits(element) - 1)
    values = [-half, 1 - half, -half // 3, -3, -1, 0, 1, 2, 3, 7, half // 3, half - 1]
    if element in FLOATS:
        values = [0, -0.0, 1, -1, 0.5, -2.5, 3, -7, 300, 1e-7, np.inf, np.nan]
    cases = [Expression(chance, element).get_case() for _ in range(40)]
    table = check_pairs(tmp_path, element, cases, np.array(values).astype(dtype), apart=True)
    assert table.count("exact") > len(cases)
