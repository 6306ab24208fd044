"""Graphs, and races between launches that may overlap."""

import ctypes
from ctypes import byref, c_uint, c_void_p

import numpy as np
import pytest

from backends.hopper.sim.test.cuda_driver import DriverError

SEEDS = range(8)
# Its port and its type.
PROGRAMMATIC = np.array([1, 0, 1, 0, 0, 0, 0, 0], np.uint8)


class KernelNode(ctypes.Structure):
    _fields_ = (
        ("function", c_void_p),
        ("sizes", c_uint * 7),
        ("parameters", c_void_p),
        ("unused", c_void_p * 3),
    )


def write_step(first="", then=""):
    """Stores one more than it loads."""
    return f""".version 8.3
    .target sm_90a
    .address_size 64
    .visible .entry kernel(.param .u64 from, .param .u64 to) {{
      .reg .b32 x;
      .reg .b64 a, b;
      ld.param.u64 a, [from];
      ld.param.u64 b, [to];
      {first}
      ld.global.b32 x, [a];
      {then}
      add.u32 x, x, 1;
      st.global.b32 [b], x;
    }}"""


WAIT, RELEASE = "griddepcontrol.wait;", "griddepcontrol.launch_dependents;"


class Graph:
    def __init__(self, driver):
        self.driver, self.words = driver, driver.upload(np.zeros(4, np.uint32))
        self.handle = driver.create("cuGraphCreate", 0)

    def describe(self, ptx, source, target):
        self.values = np.array([source, target], np.uint64) * 4 + self.words
        self.pointers = np.array([self.values.ctypes.data + 8 * i for i in (0, 1)], np.uint64)
        sizes = (c_uint * 7)(1, 1, 1, 1, 1, 1, 0)
        return byref(KernelNode(int(self.driver.load(ptx)), sizes, self.pointers.ctypes.data))

    def add(self, source, target, after=None, edge=None, ptx=None):
        description = self.describe(ptx or write_step(), source, target)
        node = self.driver.create("cuGraphAddKernelNode_v2", self.handle, None, 0, description)
        if after:
            self.join(after, node, edge)
        return node

    def join(self, before, after, edge=None):
        ends = np.array([before]), np.array([after])
        self.driver.call("cuGraphAddDependencies_v2", self.handle, *ends, edge, 1)

    def instantiate(self):
        return self.driver.create("cuGraphInstantiateWithFlags", self.handle, 0)

    def read(self):
        return self.driver.download(self.words, np.zeros(4, np.uint32)).tolist()

    def run(self):
        self.driver.call("cuGraphLaunch", self.instantiate(), 0)
        return self.read()


def test_edges_decide_the_order_and_not_the_nodes_own(driver):
    graph = Graph(driver)
    last = graph.add(1, 2)
    graph.join(graph.add(0, 1), last)
    assert graph.run() == [0, 1, 2, 0]


def test_independent_nodes_run_in_either_order(make_driver):
    orders = set()
    for seed in SEEDS:
        graph = Graph(make_driver(seed))
        graph.add(0, 1)
        graph.add(0, 2, ptx=write_step("mov.u32 x, 0;"))
        assert graph.run() == [0, 1, 1, 0]
        orders.add(tuple(each.instructions for each in graph.driver.launches))
    assert len(orders) == 2


@pytest.mark.parametrize("second", [(1, 2), (2, 0), (2, 1)], ids=["reads", "writes", "both write"])
def test_a_race_between_nodes_is_reported_in_any_order(make_driver, second):
    for seed in SEEDS:
        graph = Graph(make_driver(seed))
        graph.add(0, 1)
        graph.add(*second)
        with pytest.raises(DriverError, match="race in global memory: no edge orders"):
            graph.run()


def test_a_cycle_is_refused(driver):
    graph = Graph(driver)
    first = graph.add(0, 1)
    graph.join(graph.add(1, 2, first), first)
    with pytest.raises(DriverError, match="has a cycle"):
        graph.instantiate()


def test_a_patch_leaves_a_queued_launch_alone(driver):
    graph = Graph(driver)
    node, instance = graph.add(0, 1), graph.instantiate()
    driver.call("cuGraphLaunch", instance, 0)
    description = graph.describe(write_step(), 1, 3)
    driver.call("cuGraphExecKernelNodeSetParams_v2", instance, node, description)
    driver.call("cuGraphLaunch", instance, 0)
    assert graph.read() == [0, 1, 0, 2]


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize(
    ("middle", "last", "is_faulty"),
    [
        (write_step(WAIT + RELEASE), write_step(WAIT), False),
        (write_step(), write_step(WAIT), True),
        (write_step(then=WAIT), write_step(WAIT), True),
        # The last reads the first's word before it waits, which is safe if the middle one has.
        (write_step(WAIT + RELEASE), write_step(then=WAIT), False),
        (write_step(RELEASE + WAIT), write_step(then=WAIT), True),
    ],
    ids=["all wait", "no wait", "a late wait", "two back", "two back, released early"],
)
def test_a_missing_wait_for_the_last_launch(driver, in_graph, middle, last, is_faulty):
    graph, node = Graph(driver), None
    for ptx, ends in (write_step(), (0, 1)), (middle, (1, 2)), (last, (1, 3)):
        if in_graph:
            node = graph.add(*ends, node, PROGRAMMATIC, ptx)
        else:
            addresses = [graph.words + np.uint64(4 * each) for each in ends]
            driver.launch(driver.load(ptx), addresses, block=1, starts_early=True)
    finish = graph.run if in_graph else graph.read
    if is_faulty:
        with pytest.raises(DriverError, match=r"with no griddepcontrol\.wait"):
            finish()
    else:
        assert finish() == [0, 1, 2, 2]
