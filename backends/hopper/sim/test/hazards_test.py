import re

import numpy as np
import pytest

from backends.hopper.sim.test.cuda_driver import DriverError
from backends.hopper.sim.test.hazards import HAZARDS, SHARED_BYTES

SEEDS = range(8)


def run(driver, hazard, ptx):
    ones, answer = np.ones((16, 512), np.uint8), np.zeros(1, np.uint32)
    data, answers = driver.upload(ones), driver.upload(answer)
    maps = [driver.map_tensor(data, view, [16, 16]) for view in (ones, ones[:, :466])]
    shape = hazard.blocks, hazard.threads, SHARED_BYTES, hazard.cluster
    driver.launch(driver.load(ptx), [*maps, data, answers], *shape)
    return driver.download(answers, answer)[0]


@pytest.mark.parametrize("name", HAZARDS)
def test_fault_is_reported_in_any_order(make_driver, assemble, name):
    hazard = HAZARDS[name]
    ptx = assemble(hazard.write(is_faulty=True))
    line = ptx.partition("// here")[0].count("\n") + 1 if "// here" in ptx else r"\d+"
    for seed in SEEDS:
        with pytest.raises(DriverError, match=hazard.report) as error:
            run(make_driver(seed), hazard, ptx)
        assert re.search(rf"kernel, PTX line {line} \(\S+\), thread \d+ of block", str(error.value))


@pytest.mark.parametrize("name", HAZARDS)
def test_twin_passes_in_any_order(make_driver, assemble, name):
    hazard = HAZARDS[name]
    ptx = assemble(hazard.write(is_faulty=False))
    assert {run(make_driver(seed), hazard, ptx) for seed in SEEDS} == {hazard.answer}
