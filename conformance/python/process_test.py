"""Calls amid what the rest of the process does: signals, exit, fork and floating-point modes.

Each runs in an interpreter of its own, where a hang or a crash is a failure like any other.
"""

import os
import subprocess
import sys
import textwrap

import pytest

import tercet

# Multiplying by 3 never gives 0, so an input other than 0 makes these run for ever.
LOOP = """
    %zero = arith.constant 0 : i32
    %three = arith.constant 3 : i32
    %last = scf.while (%now = %first) : (i32) -> i32 {
      %goes_on = arith.cmpi ne, %now, %zero : i32
      scf.condition(%goes_on) %now : i32
    } do {
    ^bb0(%now: i32):
      %next = arith.muli %now, %three : i32
      scf.yield %next : i32
    }
"""
KERNEL = f"""func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {{
  %y = linalg.map ins(%x : tensor<?xi32>) outs(%x : tensor<?xi32>) (%first: i32) {{
    {LOOP}
    linalg.yield %last : i32
  }}
  return %y : tensor<?xi32>
}}"""
PROGRAMS = {
    "kernel": KERNEL,
    "queued-kernel": KERNEL.replace("(%x: tensor<?xi32>", "(%x: tensor<?xi32> {tercet.device = 1}"),
    # It never calls the runtime.
    "scalar-loop": f"""func.func @main(%x: tensor<?xi32>) -> i32 {{
      %c0 = arith.constant 0 : index
      %first = tensor.extract %x[%c0] : tensor<?xi32>
      {LOOP}
      return %last : i32
    }}""",
    "launching-loop": """func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %many = arith.constant 1000000000000 : index
      %first = tensor.extract %x[%c0] : tensor<?xi32>
      %wide = arith.index_cast %first : i32 to index
      %count = arith.muli %wide, %many : index
      %y = scf.for %i = %c0 to %count step %c1 iter_args(%sum = %x) -> tensor<?xi32> {
        %next = arith.addi %sum, %x : tensor<?xi32>
        scf.yield %next : tensor<?xi32>
      }
      return %y : tensor<?xi32>
    }""",
    "matmul": """func.func @main(%a: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %y = linalg.matmul ins(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>)
                         outs(%a : tensor<?x?xf32>) -> tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    }""",
    # Sums in a kernel, and in the host program.
    "sums": """func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> (tensor<?xf32>, f32) {
      %c0 = arith.constant 0 : index
      %sums = arith.addf %a, %b : tensor<?xf32>
      %p = tensor.extract %a[%c0] : tensor<?xf32>
      %q = tensor.extract %b[%c0] : tensor<?xf32>
      %sum = arith.addf %p, %q : f32
      return %sums, %sum : tensor<?xf32>, f32
    }""",
}
# The host waits for each sum.
PROGRAMS["reading-loop"] = PROGRAMS["launching-loop"].replace(
    "scf.yield %next",
    """%sign = tensor.extract %next[%c0] : tensor<?xi32>
    %is_first = arith.cmpi eq, %sign, %first : i32
    %chosen = arith.select %is_first, %x, %next : tensor<?xi32>
    scf.yield %chosen""",
)
PROGRAMS["queued-sums"] = PROGRAMS["sums"].replace("%a, %b :", "%a, %b {tercet.device = 1} :")

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import tercet

def load(threads=2):
    return tercet.load(sys.argv[1], sys.argv[2], threads=threads)

def interrupt_soon():
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()

def is_interrupted(call, raised=KeyboardInterrupt):
    interrupt_soon()
    try:
        call()
    except raised:
        return True

signal.signal(signal.SIGINT, signal.default_int_handler)
ENDLESS, QUICK = np.ones(1 << 16, np.int32), np.zeros(3, np.int32)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a script, in which `load` opens that program on that device. Gives what it prints."""
    folder = tmp_path_factory.mktemp("programs")

    def run_script(program, device, script, *flags, **settings):
        source, artifact = folder / f"{program}.mlir", folder / f"{program}{len(flags)}.tct"
        if not artifact.exists():
            source.write_text(PROGRAMS[program])
            flags = ["--hopper=ptx", *flags]
            tercet.compile(source, ["cpu", "vulkan", "hopper"], flags=flags).save(artifact)
        result = subprocess.run(
            [sys.executable, "-c", PRELUDE + textwrap.dedent(script), artifact, device],
            capture_output=True,
            text=True,
            timeout=60,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | settings,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.strip()

    return run_script


INTERRUPT = """
    model = load({threads})
    for _ in range(2):
        assert is_interrupted(lambda: model(ENDLESS))
        assert not model(QUICK)[0].numpy().any()
"""


@pytest.mark.parametrize(
    ("program", "device", "threads"),
    [
        ("kernel", "cpu", 1),
        ("kernel", "cpu", 3),
        ("kernel", "hopper-sim", 1),
        ("queued-kernel", "cpu", 2),
        ("queued-kernel", "cpu,hopper-sim", 1),
        ("scalar-loop", "cpu", 1),
        ("launching-loop", "cpu", 2),
        ("launching-loop", "vulkan", 1),
        ("launching-loop", "hopper-sim", 1),
        ("reading-loop", "vulkan", 1),
    ],
)
def test_ctrl_c_stops_a_call_that_would_never_end(run, program, device, threads):
    run(program, device, INTERRUPT.format(threads=threads))


def test_ctrl_c_stops_a_call_that_waits_for_cuda(run, tmp_path):
    """The simulator stands in for NVIDIA's driver, whose work is only polled."""
    (tmp_path / "libcuda.so.1").symlink_to(os.environ["SIMULATOR"])
    script = INTERRUPT.format(threads=1).replace("ENDLESS", "ENDLESS[:4]")
    run("reading-loop", "hopper", script, LD_LIBRARY_PATH=str(tmp_path))


def test_ctrl_c_leaves_a_gpu_kernel_behind(run):
    """Nothing stops a Vulkan kernel. This one would take minutes, so the process just ends."""
    script = """
        model = load()
        model(np.ones((300, 300), np.float32))
        assert is_interrupted(lambda: model(np.ones((6000, 6000), np.float32)))
        os._exit(0)
    """
    run("matmul", "vulkan", script)


def test_an_interrupted_check_leaves_no_files(run, tmp_path):
    script = """
        import pathlib

        def interrupt_compiler():
            while not list(pathlib.Path(os.environ["TMPDIR"]).glob(".tercet-*")):
                time.sleep(0.01)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        threading.Thread(target=interrupt_compiler).start()
        try:
            tercet.check(sys.argv[1].replace("0.tct", ".mlir"), dims={"?": 4000})
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run("matmul", "cpu", script, TMPDIR=str(tmp_path)) == "interrupted"
    assert not list(tmp_path.iterdir())


def test_a_handler_decides_whether_a_call_goes_on(run):
    script = """
        model, seen = load(), []

        def handle(*_):
            seen.append(True)
            if len(seen) == 1:
                return interrupt_soon()
            raise TimeoutError

        signal.signal(signal.SIGINT, handle)
        assert is_interrupted(lambda: model(ENDLESS), TimeoutError) and len(seen) == 2
    """
    run("kernel", "cpu", script)


def test_an_interrupted_call_gives_a_donated_tensor_back(run):
    script = """
        model = load()
        state = model.put(0, ENDLESS)
        assert is_interrupted(lambda: model(state)) and state.numpy().all()
    """
    run("kernel", "cpu", script, "--donate=0=0")


def test_ctrl_c_spares_the_calls_of_other_threads(run):
    script = """
        model = load()
        other = threading.Thread(target=model, args=[ENDLESS], daemon=True)
        other.start()
        assert is_interrupted(lambda: model(ENDLESS))
        other.join(0.3)
        assert other.is_alive()
    """
    run("kernel", "cpu", script)


@pytest.mark.parametrize("device", ["cpu", "vulkan", "hopper-sim"])
def test_daemon_threads_may_be_in_calls_at_exit(run, device):
    script = """
        model, has_called = load(), threading.Event()

        def keep_calling():
            while True:
                model(np.ones((64, 64), np.float32))[0].numpy()
                has_called.set()

        for _ in range(3):
            threading.Thread(target=keep_calling, daemon=True).start()
        has_called.wait()

        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.5)

        # Calls then come back while the interpreter is ending.
        sys.modules["slow"] = SlowToGo()
    """
    run("matmul", device, script)


@pytest.mark.parametrize("device", ["cpu", "vulkan", "hopper-sim"])
def test_a_forked_child_gets_errors_and_never_hangs(run, device):
    script = """
        a = np.ones(5, np.float32)
        model, orphan = load(), load()(a, a)[0]
        model(a, a)
        if os.fork() == 0:
            signal.alarm(30)
            for use in lambda: model(a, a), orphan.numpy, lambda: load()(a, a):
                try:
                    use()
                    print("works", end=" ")
                except tercet.Error as error:
                    print("refused" if "does not survive fork" in str(error) else error, end=" ")
            del model, orphan
            sys.stdout.flush()
            os._exit(0)
        assert os.wait()[1] == 0 and model(a, a)[0].numpy().sum() == 10
    """
    expected = "refused works works" if device == "cpu" else "refused refused refused"
    assert run("queued-sums", device, script, PYTHONWARNINGS="ignore") == expected


@pytest.mark.parametrize("program", ["sums", "queued-sums"])
@pytest.mark.parametrize("device", ["cpu", "vulkan", "hopper-sim"])
def test_the_floating_point_mode_of_the_caller_does_not_reach_a_call(run, program, device):
    script = """
        import ctypes

        libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
        FLUSH_TO_ZERO, DENORMALS_ARE_ZERO, ROUND_UP, MASK_INVALID = 1 << 15, 1 << 6, 2 << 13, 1 << 7

        def get_mxcsr():
            libm.fegetenv(environment)
            return environment[7] & ~0x3F

        def set_mxcsr(value):
            libm.fegetenv(environment)
            environment[7] = value
            libm.fesetenv(environment)

        # A subnormal sum, one that is rounded, and one that is invalid.
        pairs = np.float32([[1e-40, 1e-40], [1, 1e-10], [np.inf, -np.inf]])
        count = 1 << (18 if sys.argv[2] == "cpu" else 6)
        calls = [np.tile(np.roll(pairs, turn, 0).T, count).copy() for turn in range(3)]
        usual = get_mxcsr()
        odd = usual & ~MASK_INVALID | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO | ROUND_UP

        set_mxcsr(odd)
        model = load()
        results = [[output.numpy() for output in model(a, b)] for a, b in calls]
        after = get_mxcsr()
        set_mxcsr(usual)

        assert after == odd
        for (a, b), (sums, first) in zip(calls, results):
            with np.errstate(invalid="ignore"):
                np.testing.assert_array_equal(sums, a + b)
                np.testing.assert_array_equal(first, a[0] + b[0])
    """
    run(program, device, script)
