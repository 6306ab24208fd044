"""Installs the package as a user does, with its dependencies from PyPI, beside other libraries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.python.packages import build_sdist, expect_examples_to_run
from conformance.python.pages import list_blocks, run_blocks

# A runfile is a link into the checkout.
CHECKOUT = Path("README.md").resolve().parent
OTHERS = ["onnx", "onnxruntime", "torch", "triton", "jax"]

CALL = """
import numpy as np, onnx.parser
header = '<ir_version: 10, opset_import: ["": 21]>'
text = header + "g (bfloat16[N, M] x) => (bfloat16[N, M] y) { y = Neg(x) }"
model = tercet.compile(onnx.parser.parse_model(text))
"""
ARRAYS = """
import jax.numpy as jnp, torch, tercet
CALL
text = "g (bfloat16[N, M] x, int64[1, 2] i, bfloat16[1] u) => (bfloat16[N, M] y)"
text += "{ y = ScatterND(x, i, u) }"
update = tercet.compile(onnx.parser.parse_model(header + text), donate={0: 0})
x = torch.ones(300, 200, dtype=torch.bfloat16)
y = torch.from_dlpack(update(x, [[0, 1]], [7])[0])
assert y.data_ptr() == x.data_ptr() and x[0, 1] == 7
assert torch.equal(torch.from_dlpack(model(x.T)[0]), -x.T)
frozen = jnp.ones((300, 200), jnp.bfloat16)
result = model(update(frozen, [[0, 1]], [7])[0])[0]
shared = jnp.from_dlpack(result)
assert shared.unsafe_buffer_pointer() == result.numpy().ctypes.data
assert shared[0, :2].tolist() == [-1, -7] and (frozen == 1).all()
print("shared")
""".replace("CALL", CALL)


def install(python, folder, *requirements):
    variables = {name: value for name, value in os.environ.items() if "PYTHON" not in name}
    subprocess.run([python, "-m", "venv", folder], check=True, env=variables)
    subprocess.run([folder / "bin/pip", "install", *requirements], check=True, env=variables)
    return folder


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """On Python 3.12, which takes the extension of the stable ABI."""
    folder = tmp_path_factory.mktemp("crowded")
    subprocess.run([os.environ["WHEEL"], folder], check=True)
    (wheel,) = folder.glob("*.whl")
    return install(os.environ["NEWER_PYTHON"], folder, wheel, "onnxscript", *OTHERS)


def test_from_git_with_ptxas(tmp_path):
    environment = install(
        sys.executable, tmp_path, f"tercet[hopper] @ git+file://localhost{CHECKOUT}"
    )
    expect_examples_to_run(environment, tmp_path)
    Path(tmp_path, "a.mlir").write_text((CHECKOUT / "examples/attention.mlir").read_text())
    command = "tercet compile a.mlir -o a.tct --target hopper 2>&1"
    assert run_blocks(environment, tmp_path, [("sh", command)]) == ""


@pytest.fixture
def clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


def test_from_sdist(clone, tmp_path):
    environment = install(sys.executable, tmp_path / "environment", build_sdist(clone, tmp_path))
    expect_examples_to_run(environment, tmp_path)


def test_editable(clone, tmp_path):
    environment = install(sys.executable, tmp_path / "environment", "--editable", clone)
    expect_examples_to_run(environment, tmp_path)
    found = run_blocks(environment, tmp_path, [("python", "import tercet; print(tercet.__file__)")])
    assert found == f"{clone}/python/tercet/__init__.py\n"


def test_docs(crowded, tmp_path):
    expect_examples_to_run(crowded, tmp_path)
    output = run_blocks(crowded, tmp_path, list_blocks("docs/getting-started.md", "python|sh"))
    assert "torch.Size([300, 10])" in output and "per launch" in output


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("order", [1, -1])
def test_imports_in_either_order(crowded, tmp_path, other, order):
    script = f"import {', '.join(['tercet', other][::order])}{CALL}"
    script += "print(model([[2]])[0].numpy().item())"
    assert run_blocks(crowded, tmp_path, [("python", script)]) == "-2.0\n"


def test_arrays_of_pytorch_and_jax(crowded, tmp_path):
    assert run_blocks(crowded, tmp_path, [("python", ARRAYS)]) == "shared\n"
