"""Makes seeded small changes to the compiler, and reports the share that the fuzzer catches.

Each mutant meets the inputs of the corpus that reach its line, and then some minutes of fuzzing.
Those in harmless.toml cannot change a result, and do not count. The exit status is 1 if less
than 90% of the others are caught.
"""

import argparse
import os
import shutil
import sys
import tempfile
import threading
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.oracle.engine import Engine, list_inputs
from fuzz.oracle.lines import Line, read_profiles, record_profiles
from fuzz.oracle.mutants import Mutant, list_mutants
from fuzz.oracle.rebuild import Build, DoesNotCompile, get_workspace

LEAST_SHARE = 0.9
# Fuzzing starts from so many inputs at most, which it has to run again first.
MAX_SEEDS = 16
# By the first folder that fits. Other devices would only cost time.
DEVICES = {
    "backends/cpu": "cpu",
    "backends/hopper": "hopper-sim",
    "backends/vulkan": "vulkan",
    "compiler/codegen/gpu": "hopper-sim,vulkan",
    "compiler/devices": "cpu",
    "compiler/graph": "cpu",
    "": "cpu,vulkan,hopper-sim",
}
BY_CORPUS, BY_FUZZING, SURVIVES, HARMLESS = "corpus", "fuzzing", "SURVIVES", "harmless"


class Hunt:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work, self.root = options, work, get_workspace()
        self.harmless = tomllib.loads(Path(__file__).with_name("harmless.toml").read_text())
        self.build = Build("fuzz/differential")
        self.sound = Engine.find(self.build.bin)
        inputs = list_inputs(options.corpus)
        profiles = record_profiles(self.sound, inputs, work)
        whole = read_profiles(self.sound.fuzzer, profiles)
        whole.drop_error_reports(self.root)
        self.lines = whole.lines
        with ThreadPoolExecutor(options.jobs) as pool:
            self.reached = dict(zip(inputs, pool.map(self.read_lines, profiles), strict=True))

    def read_lines(self, profile: Path) -> set[Line]:
        lines = read_profiles(self.sound.fuzzer, [profile]).lines
        return {line for line, taken in lines.items() if taken}

    def list_candidates(self) -> list[Mutant]:
        """On any line that has code, whether the corpus reaches it or not."""
        files = sorted({file for file, _ in self.lines if file.endswith(".cpp")})
        mutants = {
            mutant.get_name(): mutant
            for file in files
            for mutant in list_mutants(file, (self.root / file).read_text())
            if (file, mutant.number) in self.lines
        }
        return sorted(mutants.values(), key=lambda mutant: mutant.rank(self.options.seed))

    def seek(self, mutant: Mutant, place: Path) -> str:
        devices = next(d for folder, d in DEVICES.items() if mutant.file.startswith(folder))
        engine = Engine.find(place, TERCET_TEST_DEVICES=devices)
        line = mutant.file, mutant.number
        inputs = [file for file, lines in self.reached.items() if line in lines]
        if inputs and engine.fails_on(*inputs):
            return BY_CORPUS
        if (seconds := round(self.options.minutes * 60)) == 0:
            return SURVIVES
        (seeds := place / "seeds").mkdir()
        for file in inputs[:MAX_SEEDS]:
            shutil.copy(file, seeds)
        failing = engine.run(place / "run", "-seed=1", f"-max_total_time={seconds}", seeds)
        if failing and self.sound.fails_on(failing):
            kept = shutil.copy(failing, f"failing-{mutant.get_name()}")
            print(f"{kept} fails without any mutant, too", flush=True)
            return SURVIVES
        return BY_FUZZING if failing else SURVIVES

    def judge(self, mutant: Mutant) -> str | None:
        """Nothing if it does not compile."""
        name = mutant.get_name()
        if name in self.harmless:
            return HARMLESS
        place = self.work / name
        try:
            source = mutant.apply((self.root / mutant.file).read_text())
            self.build.change(mutant.file, source, place)
            return self.seek(mutant, place)
        except DoesNotCompile:
            return None
        finally:
            shutil.rmtree(place)


def judge_some(hunt: Hunt, candidates: list[Mutant], count: int, jobs: int) -> Counter[str]:
    """Of the first `count` candidates that compile."""
    rest, lock = iter(candidates), threading.Lock()

    def judge_next(_: int) -> str | None:
        while True:
            with lock:
                mutant = next(rest, None)
            if not mutant:
                return None
            if fate := hunt.judge(mutant):
                title = f"{mutant.get_name()} {fate:<8} {mutant.file}:{mutant.number}"
                print(f"{title}\n  - {mutant.old.strip()}\n  + {mutant.new.strip()}", flush=True)
                return fate

    with ThreadPoolExecutor(jobs) as pool:
        return Counter(fate for fate in pool.map(judge_next, range(count)) if fate)


def main() -> int:
    os.chdir(os.environ["BUILD_WORKING_DIRECTORY"])
    parser = argparse.ArgumentParser(prog="./bazelw run //fuzz:mutate --", description=__doc__)
    parser.add_argument("names", nargs="*", help="tries just these mutants again")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", default="1", help="any text")
    parser.add_argument("--minutes", type=float, default=3, help="of fuzzing, for each mutant")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--corpus", type=Path, default=get_workspace() / "fuzz/corpus")
    options = parser.parse_args()
    if options.count < 1 or options.jobs < 1 or options.minutes < 0:
        parser.error("it takes at least one mutant and one job, and no negative time")
    if not options.corpus.is_dir() or not list_inputs(options.corpus):
        parser.error(f"there is no input in {options.corpus}")

    with tempfile.TemporaryDirectory() as work:
        hunt = Hunt(options, Path(work))
        candidates = hunt.list_candidates()
        if options.names:
            candidates = [mutant for mutant in candidates if mutant.get_name() in options.names]
            if unknown := set(options.names) - {mutant.get_name() for mutant in candidates}:
                parser.error(f"there is no mutant {', '.join(sorted(unknown))}")
        fates = judge_some(hunt, candidates, len(options.names) or options.count, options.jobs)
    caught, harmful = fates[BY_CORPUS] + fates[BY_FUZZING], fates.total() - fates[HARMLESS]
    print(f"{fates.total()} mutants, of which {fates[HARMLESS]} are harmless")
    print(f"{caught} of the other {harmful} are caught, {fates[BY_CORPUS]} by the corpus")
    return 0 if caught >= LEAST_SHARE * harmful else 1


if __name__ == "__main__":
    sys.exit(main())
