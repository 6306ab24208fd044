import os
import subprocess

import pytest

from backends.hopper.sim.test.cuda_driver import Driver


@pytest.fixture
def make_driver():
    drivers = []

    def make(seed=0):
        drivers.append(Driver(os.environ["SIMULATOR"], seed))
        return drivers[-1]

    yield make
    for driver in reversed(drivers):
        driver.close()


@pytest.fixture
def driver(make_driver):
    return make_driver()


@pytest.fixture
def assemble(tmp_path):
    """Gives the text back once NVIDIA's assembler has agreed that it is PTX."""

    def check(ptx):
        (tmp_path / "kernel.ptx").write_text(ptx)
        command = [os.environ["PTXAS"], "-arch=sm_90a", "-O0", "kernel.ptx", "-o", "kernel.cubin"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return ptx

    return check
