"""Holds scalar arithmetic on each device to the reference."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from conformance.harness.programs import check_files, compile_mlir
from conformance.harness.tensor_files import write_tensor

# The text that gives %y from %a and %b, and the type of %y. Other names start with %t.
Case = tuple[str, str]


def write_generic(name: str, count: int, element: str, cases: list[Case]) -> str:
    """Gives `%NAME#0` and so on from `%as` and `%bs`."""
    results = [result for _, result in cases]
    tensors = [f"tensor<{count}x{result}>" for result in results]
    given, types = f"tensor<{count}x{element}>", ", ".join(tensors)

    def number(form: str, items: list[str], separator: str = ", ") -> str:
        return separator.join(form.format(i, item) for i, item in enumerate(items))

    body = "\n".join(
        text.replace("%y", f"%y{i}").replace("%t", f"%t{i}") for i, (text, _) in enumerate(cases)
    )
    return f"""
        {number(f"%{name}_{{}} = tensor.empty() : {{}}", tensors, " ")}
        %{name}:{len(cases)} = linalg.generic {{iterator_types = ["parallel"],
            indexing_maps = [{", ".join(["affine_map<(i) -> (i)>"] * (len(cases) + 2))}]}}
            ins(%as, %bs : {given}, {given}) outs({number(f"%{name}_{{}}", tensors)} : {types}) {{
        ^bb0(%a: {element}, %b: {element}, {number("%o{}: {}", results)}):
          {body}
          linalg.yield {number("%y{}", results)} : {", ".join(results)}
        }} -> ({types})"""


def check_pairs(
    directory: Path,
    element: str,
    cases: list[Case],
    values: np.ndarray,
    apart: bool,
    allow: Collection[str] = (),
) -> str:
    """Works out all cases for each pair of values, in one kernel or in one for each.
    Gives the table of `tercet check`."""
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    groups = {f"r{i}": [case] for i, case in enumerate(cases)} if apart else {"r": cases}
    results = [f"%{name}#{i}" for name, group in groups.items() for i in range(len(group))]
    given = f"tensor<{a.size}x{element}>"
    types = ", ".join(f"tensor<{a.size}x{result}>" for _, result in cases)
    program = compile_mlir(
        directory,
        f"""func.func @main(%as: {given}, %bs: {given}) -> ({types}) {{
          {"".join(write_generic(name, a.size, element, group) for name, group in groups.items())}
          return {", ".join(results)} : {types}
        }}""",
        *["--disable=fusion"] * apart,
    )
    files = [write_tensor(directory / "a", a), write_tensor(directory / "b", b)]
    return check_files(program.model, files, "--artifact", program.artifact, allow=allow)
