"""How the command ends when the world around it misbehaves."""

import bisect
import contextlib
import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("summing")


def limit_file_size(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("line", ["devices", "--help", "inspect sum.tct"])
def test_closed_pipe(tercet, line):
    reader, writer = os.pipe()
    os.close(reader)
    tercet.fail(line, "standard output", stdout=writer)
    os.close(writer)


def test_full_standard_output(tercet):
    with open("/dev/full", "w") as full:
        tercet.fail("devices", "No space left", stdout=full)


def test_no_room_for_the_artifact(tercet):
    tercet.fail("compile sum.mlir -o sum.tct", "too large", preexec_fn=limit_file_size(1000))


def test_no_room_for_the_results(tercet):
    line = "run sum.tct --input a=a.npy --input b=a.npy --output-dir out"
    tercet.succeed(line)
    np.save("a.npy", np.ones((1 << 17, 3), np.float32))
    tercet.fail(line, "File too large", preexec_fn=limit_file_size(1 << 20))


MATMUL = """func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>)
    -> tensor<?x?xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>)
                     outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}"""


def test_a_compiler_that_is_short_of_memory_fails_or_is_right(tercet):
    """Homes in on the least limit that is enough, below which a worker is the first to fail."""
    Path("matmul.mlir").write_text(MATMUL)
    tercet.succeed("compile matmul.mlir -o right.tct")

    def compiles_within(megabytes):
        Path("new.tct").unlink(missing_ok=True)
        limit = f"ulimit -c 0; ulimit -v {megabytes << 10}"
        command = ["sh", "-c", f'{limit}; exec "$0" compile matmul.mlir -o new.tct', tercet.program]
        if subprocess.run(command, capture_output=True).returncode == 0:
            assert Path("new.tct").read_bytes() == Path("right.tct").read_bytes(), megabytes
            return True
        assert not Path("new.tct").exists()
        return False

    limits = range(0, 2048, 16)
    enough = bisect.bisect(limits, False, key=compiles_within) * limits.step
    for megabytes in range(enough - 24, enough + 8, 8):
        compiles_within(megabytes)


def use_compiler(tercet, script):
    """Makes a prefix whose compiler is a shell script."""
    compiler = Path("libexec/tercet/tercet-compile")
    compiler.parent.mkdir(parents=True)
    compiler.write_text("#!/bin/sh\n" + script)
    compiler.chmod(0o755)
    Path("bin").mkdir()
    tercet.program = shutil.copy(tercet.program, "bin/tercet")


@pytest.mark.parametrize(("name", "cause"), [("SEGV", "Segmentation"), ("KILL", "out of memory")])
def test_compiler_dies(tercet, name, cause):
    use_compiler(tercet, f"ulimit -c 0; cd .tercet-* && echo part >partial && kill -{name} $$")
    tercet.fail("compile sum.mlir -o sum.tct", "compiler was ended by a signal", cause)


def test_interruption_stops_the_compiler_and_leaves_nothing(tercet):
    use_compiler(tercet, "echo $$ >pid.new; mv pid.new pid; exec sleep 600")
    command = [tercet.program, "compile", "sum.mlir", "-o", "new.tct"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not Path("pid").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert "stopped by a signal" in process.stderr.read()
    assert process.returncode == 1
    assert not [*Path().glob(".tercet-*"), *Path().glob("new.tct")]
    assert not Path("/proc", Path("pid").read_text().strip()).exists()


def test_progress_on_a_terminal_is_erased(tercet):
    ours, theirs = pty.openpty()
    tercet.run("compile sum.mlir -o sum.tct", 0, stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert shown.replace(b"\r", b"").replace(b"\x1b[K", b"")
    assert shown.endswith(b"\r\x1b[K")


def test_relative_paths_under_bazel_run(tercet):
    runfiles = Path("tercet.runfiles/tercet")
    runfiles.mkdir(parents=True)
    environment = os.environ | {"BUILD_WORKING_DIRECTORY": os.getcwd()}
    assert "rows" in tercet.succeed("inspect sum.tct", cwd=runfiles, env=environment)
    # A program under `bazel run` that starts tercet elsewhere passes the variable on.
    tercet.fail("inspect sum.tct", "No such file", cwd=runfiles.parent, env=environment)
