"""A failure ends a call or the job, on every rank and with its cause."""

import os
import signal

import pytest

from conformance.harness.programs import tercet
from conformance.ranks.jobs import compile_counter, finish, run_script, spell_script, start

DEVICES = "--device=cpu@0,cpu@1,cpu@2"


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    return compile_counter(tmp_path_factory.mktemp("counter"))


@pytest.mark.parametrize(
    "devices", ["cpu@0,cpu@1,cpu@2", "cpu@2,cpu@1,cpu@0", "cpu@1,cpu@1,hopper-sim@2"]
)
def test_a_failed_check_has_its_message_and_the_next_call_works(counter, devices):
    script = """
        for devices in "cpu", sys.argv[2]:
            model = tercet.load(sys.argv[1], devices)
            for at in 9000, 1, -7000, 1:
                try:
                    print(model(np.ones(3000, np.float32), [at], 1)[1].numpy(), flush=True)
                except tercet.Error as error:
                    print(error, flush=True)
    """
    # The first model has no ranks, so every process runs it.
    lines = run_script(3, script, counter, devices).splitlines()
    assert len(lines) == 16 and len(set(lines)) == 3 and lines.count("[4.]") == 8
    assert "9000" in lines[-4] and "-7000" in lines[-2]


def refuse(*command, **environment):
    status, text = finish(start(*command, **environment))
    assert status != 0
    return text


def test_what_is_refused_at_the_start(counter, tmp_path):
    run = os.environ["TERCET"], "run", f"--output-dir={tmp_path}/out", DEVICES
    assert "on rank 2, but the job has 2 ranks" in refuse("-n", "2", *run, counter)
    tercet("compile", counter.with_suffix(".mlir"), "-o", other := tmp_path / "other.tct")
    text = refuse("-n", "2", *run, counter, ":", "-n", "1", *run, other)
    assert "rank 2: its artifact is not the one that rank 0 has" in text
    text = refuse("-n", "2", *run, counter, ":", "-n", "1", *run, tmp_path / "absent.tct")
    assert "absent.tct" in text and "rank 2 has exited" in text
    assert "rank 1: there is no device 'cpu:9'" in refuse(
        "-n", "2", *run[:-1], "--device=cpu:9@1", counter
    )
    assert "input 'state'" in refuse("-n", "3", *run, counter)
    text = refuse(*run, counter, TERCET_MPI=os.environ["OTHER_MPI"])
    assert "the MPI library is 'Open MPI v5.0.11', and Tercet needs MPICH's ABI" in text
    assert "name its library in TERCET_MPI" in refuse(*run, counter, TERCET_MPI="libabsent.so")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "silent"])
def test_a_rank_that_is_gone_ends_the_job(counter, how):
    script = """
        if os.environ["PMI_RANK"] == "1":
            os.write(1, b"%d\\n" % os.getpid())
        model = tercet.load(sys.argv[1], "cpu@0,cpu@1,cpu@2")
        os.write(1, b"0\\n")
        model(np.zeros(9, np.float32), [0], 10**12)
        print("it has returned")
    """
    job = start("-n", "3", *spell_script(script, counter), TERCET_MPI_TIMEOUT="5")
    os.kill(max(int(job.stdout.readline()) for _ in range(2)), how)
    status, text = finish(job)
    assert status != 0 and "it has returned" not in text and "TIMED OUT" not in text.upper()
    assert how == signal.SIGKILL or "rank 1 has been silent for 5 seconds" in text


def test_a_rank_that_is_only_idle_is_not_taken_for_gone(counter):
    script = """
        import time
        model = tercet.load(sys.argv[1], "cpu@0,cpu@1,cpu@1")
        time.sleep(7)
        print(model(np.ones(9, np.float32), [0], 1)[1].numpy())
    """
    assert run_script(2, script, counter, TERCET_MPI_TIMEOUT="3") == "[4.]\n"
