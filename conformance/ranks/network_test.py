"""Two ranks in network namespaces of their own, which talk over TCP. It needs root and iproute2."""

import os
import subprocess
import time

import pytest

from conformance.llm.checkpoints import compute_logits, make_weights, save_folder
from conformance.ranks.jobs import compile_counter, finish, spell_script, start


def ip(*words):
    subprocess.run(["ip", *words], check=True)


def read_wire(host, file):
    command = "ip", "netns", "exec", host, "cat", f"/sys/class/net/wire/{file}"
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture
def hosts():
    names = [f"tercet-{os.getpid()}-{i}" for i in range(2)]
    for name in names:
        ip("netns", "add", name)
    try:
        ip("-n", names[0], "link", "add", "wire", "type", "veth", "peer", "wire", "netns", names[1])
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "wire")
            for link in "lo", "wire":
                ip("-n", name, "link", "set", link, "up")
        # The kernel takes up to a second to call a link running.
        while any(read_wire(name, "operstate") != "up" for name in names):
            time.sleep(0.05)
        yield names
    finally:
        for name in names:
            ip("netns", "delete", name)


def start_apart(hosts, script, *arguments):
    """MPICH would otherwise notice that they are on one machine, and share memory."""
    first, second = (
        ["-n", "1", "ip", "netns", "exec", host, *spell_script(script, *arguments)]
        for host in hosts
    )
    over_tcp = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "wire"}
    return start(*first, ":", *second, TERCET_MPI_TIMEOUT="5", **over_tcp)


def test_tensors_cross_the_wire(hosts, tmp_path):
    script = """
        model = tercet.load(sys.argv[1], "cpu@0,cpu@1,cpu@0")
        print(set(model(np.ones(10**6, np.float32), [0], 2)[0].numpy().tolist()))
    """
    assert finish(start_apart(hosts, script, compile_counter(tmp_path))) == (0, "{16.0}\n")
    assert int(read_wire(hosts[1], "statistics/tx_bytes")) > 5 * 4 * 10**6


def test_a_decoder_gives_the_same_tokens(hosts, tmp_path, monkeypatch):
    monkeypatch.setenv("TERCET_LLM_CACHE", str(tmp_path))
    script = "print(tercet.llm.load(sys.argv[1], 'cpu@0,cpu@1').logits([5, 6, 7]).argmax(1))"
    expected = compute_logits(weights := make_weights(), [5, 6, 7]).argmax(1)
    job = start_apart(hosts, script, save_folder(tmp_path / "model", weights))
    status, text = finish(job)
    assert (status, text) == (0, f"{expected}\n"), text


@pytest.mark.parametrize("how", ["cut", "killed"])
def test_the_job_ends(hosts, tmp_path, how):
    script = """
        model = tercet.load(sys.argv[1], "cpu@0,cpu@1,cpu@0")
        print("calling", flush=True)
        model(np.zeros(9, np.float32), [0], 10**12)
        print("it has returned")
    """
    job = start_apart(hosts, script, compile_counter(tmp_path))
    assert job.stdout.readline() == "calling\n"
    if how == "cut":
        ip("-n", hosts[1], "address", "flush", "dev", "wire")
    else:
        os.kill(int(subprocess.check_output(["ip", "netns", "pids", hosts[1]])), 9)
    status, text = finish(job)
    assert status != 0 and "it has returned" not in text and "TIMED OUT" not in text.upper()
    assert how == "killed" or "ends the job" in text
