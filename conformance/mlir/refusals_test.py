"""MLIR programs that must be refused with a message that names the cause."""

import os
import subprocess
from pathlib import Path

import pytest

from conformance.harness.programs import Program, Refused, assert_outputs, compile_mlir, normal

NEGATE = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = arith.negf %x : tensor<3xf32>
  return %y : tensor<3xf32>
}"""


def write_bytecode(directory: Path, text: str) -> Path:
    path = directory / "model.mlirbc"
    command = [os.environ["TERCET_OPT"], "--emit-bytecode", "-o", str(path)]
    subprocess.run(command, input=text, text=True, check=True)
    return path


def nest_regions(depth: int) -> str:
    return f"func.func @main(%c: i1) {{ {'scf.if %c {' * depth} {'}' * depth} return }}"


def with_attribute(value: str) -> str:
    return f"func.func @main() attributes {{a.b = {value}}} {{ return }}"


def chain_aliases(depth: int) -> str:
    aliases = [f"#a{i + 1} = [#a{i}]" for i in range(depth)]
    return "\n".join(["#a0 = []", *aliases, with_attribute(f"#a{depth}")])


def chain_calls(depth: int, calls: int) -> str:
    functions = [
        f"func.func private @f{i}() {{ {f'call @f{i + 1}() : () -> () ' * calls} return }}"
        for i in range(depth)
    ]
    ends = [
        f"func.func private @f{depth}() {{ return }}",
        "func.func @main() { call @f0() : () -> () return }",
    ]
    return "\n".join(functions + ends)


def identity(type_name: str) -> str:
    return f"func.func @main(%x: {type_name}) -> {type_name} {{ return %x : {type_name} }}"


CASES = {
    "syntax": (NEGATE[:70], r"model\.mlir:2:\d+"),
    "invalid": (NEGATE.replace("-> tensor<3", "-> tensor<4"), r"model\.mlir:3:3.*result type"),
    "empty": ("", "no public function"),
    "two_entries": ("func.func @a() { return } func.func @b() { return }", r"\(@a, @b\)"),
    "recursion": ("func.func @main() { call @main() : () -> () return }", "recursive"),
    "no_body": (
        "func.func private @f() func.func @main() { call @f() : () -> () return }",
        "@f has no body",
    ),
    "blocks": ("func.func @main() { cf.br ^next ^next: return }", "use the scf dialect"),
    "memref": (identity("memref<4xf32>"), "input 0: the type memref<4xf32>"),
    "fp8": (identity("tensor<4xf8E3M4>"), "f8E3M4 is not supported"),
    "complex": (identity("tensor<4xcomplex<f32>>"), "complex<f32> is not supported"),
    "unranked": (identity("tensor<*xf32>"), "give the tensor a rank"),
    "rank": (identity(f"tensor<{'1x' * 33}f32>"), "rank 33 is past the limit of 32"),
    "size": (identity("tensor<4294967296x4294967296xf32>"), "overflows 64 bits"),
    "resource": (
        """func.func @main() -> tensor<2xf32> {
          %w = arith.constant dense_resource<__elided__> : tensor<2xf32>
          return %w : tensor<2xf32>
        }""",
        "no data for the resource",
    ),
    "regions": (nest_regions(70), "past the limit of 64"),
    "many_regions": (nest_regions(100_000), "past the limit of 256"),
    "brackets": (with_attribute("[" * 1_000_000), "past the limit of 256"),
    "affine": (with_attribute(f"affine_map<(d) -> ({'-' * 1_000_000}d)>"), "past the limit of 256"),
    "aliases": (chain_aliases(100_000), "past the limit of 256"),
    "calls": (chain_calls(5000, 1), "past the limit of 64"),
    "growth": (chain_calls(50, 2), "past the limit of 1000000 ops"),
}


@pytest.mark.parametrize("name", CASES)
def test_refused(name: str, tmp_path: Path) -> None:
    text, message = CASES[name]
    with pytest.raises(Refused, match=message):
        compile_mlir(tmp_path, text)


def test_bytecode_whole_and_truncated(tmp_path: Path) -> None:
    path = write_bytecode(tmp_path, NEGATE)
    program = Program(path)
    assert_outputs(program(normal(3)), [-normal(3)])
    program.artifact.unlink()
    data = path.read_bytes()
    for length in [5, len(data) // 2, len(data) - 1]:
        path.write_bytes(data[:length])
        with pytest.raises(Refused, match="truncated or corrupt"):
            Program(path)


@pytest.mark.parametrize("text", [nest_regions(500), chain_aliases(2000)], ids=["ops", "aliases"])
def test_deep_bytecode(text: str, tmp_path: Path) -> None:
    with pytest.raises(Refused, match="past the limit"):
        Program(write_bytecode(tmp_path, text))
