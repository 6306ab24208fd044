"""Times the working tree beside a base commit, after checking that their results agree.

The exit status is 1 if a case is slower beyond the noise, or fails.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy

from perf.harness.builds import Build, build_base, get_own_build
from perf.harness.cases import Case, Model
from perf.harness.race import Loaders, race
from perf.peers.compilers import compile_with_tercet
from perf.peers.engines import Tercet
from perf.workloads.suite import SUITE, parse_options

# Where code and data happen to lie moves a time by a few percent.
MOST_SLOWDOWN = 1.04
CONFIDENCE = 0.999
# A case gets more rounds while it could be either side of these.
SURE_SLOWDOWN = 1.10
MOST_BATCHES = 6


def estimate(ratios: list[float]) -> tuple[float, float, float]:
    """A typical ratio and its interval. Trimming drops the rounds that something disturbed."""
    logs = np.log(ratios)
    low, high = scipy.stats.mstats.trimmed_mean_ci(logs, (0.2, 0.2), alpha=1 - CONFIDENCE)
    return np.exp(scipy.stats.trim_mean(logs, 0.2)), np.exp(low), np.exp(high)


def compare_case(
    model: Model, case: Case, sides: dict[str, tuple[Build, Path]], options: argparse.Namespace
) -> bool:
    inputs = case.make_inputs()

    def take_round(order: int) -> float:
        """From new files, so that no lucky place in memory lasts for more than a round."""
        with tempfile.TemporaryDirectory() as directory:
            loaders: Loaders = {}
            for name, (build, artifact) in list(sides.items())[::order]:
                copy = Path(shutil.copy(artifact, directory))
                loaders[name] = partial(
                    Tercet, copy, options.threads, donates=model.donates, library=build.library
                )
            result = race(loaders, inputs, 1)
        result.require(*sides)
        return result.seconds["ours"][0] / result.seconds["base"][0]

    ratios: list[float] = []
    for _ in range(MOST_BATCHES):
        ratios += [take_round((-1) ** number) for number in range(options.rounds)]
        ratio, low, high = estimate(ratios)
        if low > MOST_SLOWDOWN or high < SURE_SLOWDOWN:
            break
    verdict = "SLOWER" if low > MOST_SLOWDOWN else "too noisy to tell" * bool(high >= SURE_SLOWDOWN)
    name = f"{model.name}/{case.shape}"
    print(f"{name:<32} {ratio:5.2f}  {low:.2f}-{high:.2f} {len(ratios):3} rounds  {verdict}")
    return low <= MOST_SLOWDOWN


def compare_model(model: Model, builds: dict[str, Build], options: argparse.Namespace) -> bool:
    with tempfile.TemporaryDirectory() as directory:
        source = model.obtain(Path(directory))
        sides = {name: (build, Path(directory, f"{name}.tct")) for name, build in builds.items()}
        try:
            for build, artifact in sides.values():
                compile_with_tercet(source, artifact, donates=model.donates, tool=build.tool)
            verdicts = [compare_case(model, case, sides, options) for case in model.cases]
        except RuntimeError as error:
            print(f"{model.name}: FAILED: {error}")
            return False
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./bazelw run //perf:regress --", description=__doc__)
    parser.add_argument("--base", default="HEAD", help="a commit")
    options = parse_options(parser, SUITE, rounds=10)
    with tempfile.TemporaryDirectory() as directory:
        try:
            builds = {"ours": get_own_build(), "base": build_base(options.base, Path(directory))}
        except subprocess.CalledProcessError:
            parser.error(f"cannot build '{options.base}'")
        print(f"The working tree's time over the base's, and its {CONFIDENCE:.1%} interval")
        verdicts = [compare_model(model, builds, options) for model in options.models]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
