"""Each gate holds, and trips without each optimisation that it guards."""

import pytest

from perf.gates.baseline import GATES, read_baseline
from perf.gates.gate import describe, find_changes


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: gate.name)
def test_holds(tmp_path, gate):
    changes = find_changes(read_baseline()[gate.name], gate.measure(tmp_path, []))
    advice = "If that is meant, run ./bazelw run //perf/gates:update"
    assert not changes, describe(gate.name, changes) + advice


@pytest.mark.parametrize(
    ("gate", "lost"),
    [pytest.param(gate, lost, id=f"{gate.name}-{lost}") for gate in GATES for lost in gate.guards],
)
def test_trips(tmp_path, gate, lost):
    counts = gate.measure(tmp_path, [f"--disable={lost}"])
    changes = find_changes(read_baseline()[gate.name], counts)
    assert {name for name, (old, new) in changes.items() if new > old} >= set(gate.guards[lost])
    if lost == "alignment":
        assert not {"allocations", "copies"} & set(changes), "alignment should add none"
