"""The order that NCCL's sends and receives keep."""

import ctypes

import numpy as np
import pytest

from backends.hopper.sim.test.cuda_driver import DriverError

UINT8, INVALID_USAGE = 1, 5


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_char * 128)]


class Ranks:
    """Two, on devices 0 and 1. Each has a stream, 4 bytes of its own, and room for 4 more."""

    def __init__(self, driver):
        self.driver, name = driver, UniqueId()
        driver.call("ncclGetUniqueId", ctypes.byref(name))
        self.contexts, self.communicators, self.streams, self.own, self.room = [], [], [], [], []
        driver.call("ncclGroupStart")
        for rank in range(2):
            self.contexts.append(driver.create("cuCtxCreate_v4", None, 0, rank))
            self.communicators.append(driver.create("ncclCommInitRank", 2, name, rank))
            self.streams.append(driver.create("cuStreamCreate", 1))
            self.own.append(driver.upload(np.full(4, rank + 1, np.uint8)))
            self.room.append(driver.upload(np.zeros(4, np.uint8)))
        driver.call("ncclGroupEnd")

    def send(self, rank, size=4):
        self.driver.call(
            "ncclSend",
            self.own[rank],
            size,
            UINT8,
            1 - rank,
            self.communicators[rank],
            self.streams[rank],
        )

    def receive(self, rank):
        self.driver.call(
            "ncclRecv",
            self.room[rank],
            4,
            UINT8,
            1 - rank,
            self.communicators[rank],
            self.streams[rank],
        )

    def read(self, rank):
        self.driver.call("cuStreamSynchronize", self.streams[rank])
        return self.driver.download(self.room[rank], np.zeros(4, np.uint8)).tolist()


@pytest.fixture
def ranks(driver):
    yield (both := Ranks(driver))
    for context in reversed(both.contexts):
        driver.call("cuCtxDestroy_v2", context)


def test_a_send_follows_its_streams_earlier_work_and_precedes_the_later(driver, ranks):
    ranks.receive(1)
    driver.call("cuMemsetD8Async", ranks.own[0], 7, 4, ranks.streams[0])
    ranks.send(0)
    driver.call("cuMemsetD8Async", ranks.own[0], 9, 4, ranks.streams[0])
    assert ranks.read(0) == [0] * 4 and ranks.read(1) == [7] * 4


def swap(ranks):
    for rank in range(2):
        ranks.send(rank)
        ranks.receive(rank)


def test_ranks_that_both_send_first_are_in_a_deadlock(ranks):
    swap(ranks)
    with pytest.raises(DriverError, match="deadlock"):
        ranks.read(0)


def test_a_group_waits_as_one(driver, ranks):
    driver.call("ncclGroupStart")
    swap(ranks)
    driver.call("ncclGroupEnd")
    assert (ranks.read(0), ranks.read(1)) == ([2] * 4, [1] * 4)


def test_sizes_must_agree(ranks):
    ranks.send(0, 3)
    ranks.receive(1)
    with pytest.raises(DriverError, match="sends 3 bytes to a receive of 4"):
        ranks.read(1)


def test_an_abort_frees_the_stream(driver, ranks):
    ranks.receive(1)
    driver.call("ncclCommAbort", ranks.communicators[1])
    assert ranks.read(1) == [0] * 4


def test_a_gpu_has_one_rank(driver):
    name, communicator = UniqueId(), ctypes.c_void_p()
    driver.call("ncclGetUniqueId", ctypes.byref(name))
    driver.call("ncclGroupStart")
    results = [
        driver.library.ncclCommInitRank(ctypes.byref(communicator), 2, name, rank)
        for rank in range(2)
    ]
    driver.call("ncclGroupEnd")
    assert results == [0, INVALID_USAGE]
