"""Times a language model on MPI ranks of one thread, beside one such rank.

It also compares their tokens, and gives each rank's peak memory over an equal part of one rank's.
Where tokens part, it gives the gap between the two logits on one device.
"""

import argparse
import atexit
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import tercet
from perf.peers.llama_engine import convert
from perf.workloads.llm import DENSE
from tercet.llm._program import Work

PROMPT_TOKENS, STEPS, ROUNDS = 256, 16, 5
QUESTION = [{"role": "user", "content": "Why is the sky blue?"}]
# Ranks, and how they divide the model. More ranks than cores are not timed.
JOBS = (1, "tensor"), (2, "tensor"), (2, "pipeline"), (3, "tensor"), (3, "pipeline")


def say(value: object) -> None:
    os.write(1, json.dumps(value).encode() + b"\n")


def say_peak() -> None:
    say(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024)


def be_rank(source: str, activations: str | None, ranks: int, split: str) -> None:
    """Rank 0 gives its tokens, and then times a round for each line of its input."""
    atexit.register(say_peak)
    devices = [f"cpu@{rank}" for rank in range(ranks)] if ranks > 1 else ["cpu"]
    llm = tercet.llm.load(
        source, devices, None, activations, threads=1, split=split if ranks > 1 else None
    )
    say(llm.generate([llm.encode_chat(QUESTION)], max_tokens=48)[0].tokens)
    program, pages = llm._engine.program, range(4)
    program.grow(max(program.pages, len(pages)))
    for _ in sys.stdin:
        start = time.perf_counter()
        program.run([Work(range(PROMPT_TOKENS), PROMPT_TOKENS, pages, 1)])
        middle = time.perf_counter()
        for step in range(1, STEPS + 1):
            program.run([Work([step], PROMPT_TOKENS + step, pages, 1)])
        say([middle - start, (time.perf_counter() - middle) / STEPS])


class Job:
    def __init__(self, mpi: Path, arguments: list[str], ranks: int, split: str) -> None:
        command = [sys.executable, "-m", "perf.ranks", *arguments, "--be", str(ranks), split]
        self.process = subprocess.Popen(
            [mpi / "bin/mpiexec", "-localhost", "127.0.0.1", "-n", str(ranks), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"TERCET_MPI": str(mpi / "lib/libmpi.so.12"), "UCX_TLS": "self,sm"},
        )
        self.ranks, self.split, self.tokens = ranks, split, self.read()
        self.rounds: list[list[float]] = []

    def read(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline())

    def run_round(self) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), b"\n")
        self.rounds.append(self.read())

    def finish(self) -> list[int]:
        """Each rank's peak, in bytes."""
        return sorted(map(int, self.process.communicate()[0].split()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./bazelw run //perf:ranks --", description=__doc__)
    parser.add_argument("source", nargs="?", help="by default SmolLM2-1.7B in Q4_0")
    parser.add_argument("--activations", help="as in `tercet compile`")
    parser.add_argument("--be", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be:
        return be_rank(options.source, options.activations, int(options.be[0]), options.be[1])
    installer = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "build/environment")
    mpi = Path(subprocess.check_output([installer, "mpi"], text=True).strip())
    source = options.source or str(convert(DENSE, "Q4_0"))
    arguments = [source, *([f"--activations={options.activations}"] if options.activations else [])]
    jobs = [Job(mpi, arguments, *each) for each in JOBS]
    cores, alone = len(os.sched_getaffinity(0)), jobs[0]
    for number in range(ROUNDS):
        for job in jobs:
            if job.ranks <= cores or number == 0:
                job.run_round()
    peaks = [job.finish() for job in jobs]
    for job, own in zip(jobs, peaks, strict=True):
        same = len(os.path.commonprefix([job.tokens, alone.tokens]))
        shares = ", ".join(f"{each * job.ranks / peaks[0][0]:.2f}" for each in own)
        print(f"{job.ranks} by {job.split}: {same} of {len(alone.tokens)} tokens agree")
        if job.tokens != alone.tokens:
            llm = tercet.llm.load(source, activations=options.activations)
            logits = llm.logits(llm.encode_chat(QUESTION) + alone.tokens[:same])[-1]
            gap = abs(logits[alone.tokens[same]] - logits[job.tokens[same]])
            print(f"  the gap is then {gap:.3f}")
        print(f"  memory: {own[-1] / 1e6:.0f} MB at most; {shares} of a share")
        for i, name in enumerate(["prefill", "decode"] if job.ranks <= cores else []):
            ratios = [one[i] / own[i] for one, own in zip(alone.rounds, job.rounds, strict=True)]
            print(
                f"  {name}: {statistics.median(each[i] for each in job.rounds) * 1e3:.1f} ms,"
                f" {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            )


if __name__ == "__main__":
    main()
