"""Devices, contexts, memory, streams, events and launches."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from backends.hopper.sim.test.cuda_driver import MAX_DYNAMIC_SHARED, DriverError
from backends.hopper.sim.test.kernels import NO_MAP, run_kernel, write_kernel

NON_BLOCKING = 1
ROWS = np.zeros((32, 4), np.uint32)
INCREMENT = write_kernel("add.u32 r, r, 1;")


def refused(message):
    return pytest.raises(DriverError, match=message)


def test_devices_say_what_they_are(driver):
    name = ctypes.create_string_buffer(64)
    driver.call("cuDeviceGetName", name, 64, 3)
    assert name.value == b"Tercet Hopper simulator"
    assert driver.create("cuDeviceGetCount") == 4
    assert [driver.create("cuDeviceGetAttribute", key, 0) for key in (75, 76)] == [9, 0]
    with refused("INVALID_DEVICE"):
        driver.create("cuDeviceGet", 4)


@pytest.mark.parametrize(
    ("setting", "output"), [("2", "3 0 0 2"), ("0", "3 100 3 0"), ("many", "3 1 3 0")]
)
def test_start_in_a_new_process(setting, output):
    script = """if True:
        import ctypes, os
        cuda, count = ctypes.CDLL(os.environ["SIMULATOR"]), ctypes.c_int()
        ask = lambda: cuda.cuDeviceGetCount(ctypes.byref(count))
        print(ask(), cuda.cuInit(0), ask(), count.value)"""
    environment = os.environ | {"TERCET_SIM_DEVICES": setting}
    result = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert result.strip() == output


def test_the_count_of_multiprocessors_is_a_setting(driver):
    script = """if True:
        import os
        from backends.hopper.sim.test.cuda_driver import Driver
        print(Driver(os.environ["SIMULATOR"]).create("cuDeviceGetAttribute", 16, 0))"""
    environment = os.environ | {"TERCET_SIM_MULTIPROCESSORS": "3"}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) == 3
    assert driver.create("cuDeviceGetAttribute", 16, 0) == 132


def test_a_pool_takes_only_a_release_threshold(driver):
    pool, value = driver.create("cuDeviceGetDefaultMemPool", 0), np.array([1], np.uint64)
    driver.call("cuMemPoolSetAttribute", pool, 4, value)
    with refused("NOT_SUPPORTED"):
        driver.call("cuMemPoolSetAttribute", pool, 1, value)
    with refused("no such pool"):
        driver.call("cuMemPoolSetAttribute", 8, 4, value)


def test_a_context_is_current_on_one_thread(driver):
    with ThreadPoolExecutor(4) as pool:
        with refused("INVALID_CONTEXT"):
            pool.submit(driver.upload, ROWS).result()

        def work(number):
            driver.call("cuCtxSetCurrent", driver.context)
            return run_kernel(driver, write_kernel("add.u32 r, a, a;"), np.full(32, number))[0]

        assert list(pool.map(work, range(20))) == list(range(0, 40, 2))


def test_nothing_runs_until_the_host_waits(driver):
    stream, host = driver.create("cuStreamCreate", NON_BLOCKING), np.full_like(ROWS, 7)
    rows = driver.upload(ROWS)
    driver.launch(driver.load(INCREMENT), [rows, NO_MAP], stream=stream)
    driver.call("cuMemcpyDtoHAsync_v2", host, rows, host.nbytes, stream)
    assert not driver.download(rows, ROWS).any() and (host == 7).all()
    driver.call("cuStreamSynchronize", stream)
    assert (host[:, 3] == 1).all()


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("end", ["cuStreamSynchronize", "cuCtxSynchronize"])
def test_a_missing_wait_between_streams_shows(driver, waits, end):
    producer, consumer = (driver.create("cuStreamCreate", 0) for _ in range(2))
    rows, event, host = driver.upload(ROWS), driver.create("cuEventCreate", 0), ROWS.copy()
    driver.launch(driver.load(INCREMENT), [rows, NO_MAP], stream=producer)
    driver.call("cuEventRecord", event, producer)
    if waits:
        driver.call("cuStreamWaitEvent", consumer, event, 0)
    driver.call("cuMemcpyDtoHAsync_v2", host, rows, host.nbytes, consumer)
    driver.call(end, consumer)
    assert (host[:, 3] == waits).all()


def test_the_default_stream_waits_for_blocking_ones(driver):
    stream, rows = driver.create("cuStreamCreate", 0), driver.upload(ROWS)
    driver.call("cuMemsetD32_v2", rows, 5, ROWS.size)
    driver.launch(driver.load(INCREMENT), [rows, NO_MAP], stream=stream)
    driver.call("cuStreamDestroy_v2", stream)
    assert driver.download(rows, ROWS)[0].tolist() == [5, 5, 5, 6]
    with refused("INVALID_HANDLE"):
        driver.call("cuStreamSynchronize", stream)


def test_queries_end_and_there_is_no_time(driver):
    event, calls = driver.create("cuEventCreate", 0), []
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
        lambda _: calls.append(driver.library.cuCtxSynchronize())
    )
    driver.call("cuLaunchHostFunc", 0, function, None)
    driver.call("cuEventRecord", event, 0)
    assert calls == []
    results = [driver.library.cuEventQuery(ctypes.c_uint64(int(event))) for _ in range(3)]
    not_ready, not_permitted = 600, 800
    assert (results, calls) == ([not_ready, not_ready, 0], [not_permitted])
    with refused("NOT_SUPPORTED: the simulator models no time"):
        driver.create("cuEventElapsedTime_v2", event, event)


def test_peers(driver):
    here = driver.upload(ROWS + 3)
    other = driver.create("cuDevicePrimaryCtxRetain", 1)
    driver.call("cuCtxPushCurrent_v2", other)
    there = driver.upload(ROWS)
    driver.call("cuMemcpyPeerAsync", there, other, here, driver.context, ROWS.nbytes, 0)
    assert (driver.download(there, ROWS) == 3).all()

    kernel = driver.load(INCREMENT)
    driver.call("cuCtxEnablePeerAccess", driver.context, 0)
    driver.launch(kernel, [here, NO_MAP])
    assert driver.download(here, ROWS)[0, 3] == 4
    driver.call("cuCtxDisablePeerAccess", driver.context)
    driver.launch(kernel, [here, NO_MAP])
    with refused("ILLEGAL_ADDRESS: .* is on device 0, and peer access"):
        driver.call("cuCtxSynchronize")
    with refused("ILLEGAL_ADDRESS"):
        driver.upload(ROWS)

    assert driver.create("cuCtxPopCurrent_v2") == other
    assert driver.download(here, ROWS)[0, 3] == 4
    driver.call("cuDevicePrimaryCtxRelease_v2", 1)
    with refused("no allocation has"):
        driver.download(there, ROWS)


def test_memory(driver):
    address = driver.create("cuMemAlloc_v2", 100)
    assert address % 512 == 256
    assert np.isnan(driver.download(address, np.zeros(25, np.float32))).all()
    with refused("INVALID_VALUE: out of bounds: no allocation has 104 bytes"):
        driver.download(address, np.zeros(26, np.float32))
    with refused("OUT_OF_MEMORY"):
        driver.create("cuMemAlloc_v2", 2**64 - 1)
    with refused("no such allocation starts"):
        driver.call("cuMemFree_v2", address + 4)
    driver.call("cuMemFree_v2", address)
    with refused("no such allocation starts"):
        driver.call("cuMemFree_v2", address)


def test_a_kernel_reaches_pinned_memory_alone(driver):
    kernel, pinned = driver.load(INCREMENT), driver.create("cuMemAllocHost_v2", ROWS.nbytes)
    ctypes.memset(int(pinned), 0, ROWS.nbytes)
    driver.launch(kernel, [pinned, NO_MAP])
    driver.call("cuCtxSynchronize")
    assert ctypes.c_uint32.from_address(int(pinned) + 12).value == 1
    driver.launch(kernel, [np.uint64(ROWS.ctypes.data // 16 * 16), NO_MAP])
    with refused("ILLEGAL_ADDRESS"):
        driver.call("cuCtxSynchronize")


@pytest.mark.parametrize(
    ("fault", "message"),
    [("early", "before the stream that allocates it"), ("late", "not allocated")],
)
def test_stream_ordered_memory(driver, fault, message):
    own, other = (driver.create("cuStreamCreate", NON_BLOCKING) for _ in range(2))
    rows, kernel = driver.create("cuMemAllocAsync", ROWS.nbytes, own), driver.load(INCREMENT)
    driver.launch(kernel, [rows, NO_MAP], stream=own)
    driver.launch(kernel, [rows, NO_MAP], stream=other)
    driver.call("cuMemFreeAsync", rows, own)
    if fault == "late":
        driver.call("cuStreamSynchronize", own)
    with refused(message):
        driver.call("cuStreamSynchronize", other)
    assert len(driver.launches) == (fault == "late")


@pytest.mark.parametrize(
    ("directives", "bad", "good", "message"),
    [
        ("", {"block": [32, 33]}, {"block": [32, 32]}, "1056 threads are past the limit of 1024"),
        ("", {"block": [1, 1, 65]}, {"block": [1, 1, 64]}, "a block of 1x1x65"),
        ("", {"grid": [1, 65536]}, {"grid": [1, 2]}, "a grid of 1x65536x1"),
        ("", {"grid": 0}, {"grid": 1}, "a grid of 0x1x1 is empty"),
        ("", {"shared": 49153}, {"shared": 49152}, "past its limit of 49152"),
        ("", {"grid": 9, "cluster": 9}, {"grid": 8, "cluster": 8}, "past the limit of 8"),
        ("", {"grid": 3, "cluster": 2}, {"grid": 4, "cluster": 2}, "do not divide"),
        (".reqntid 64", {"block": 32}, {"block": 64}, "not what its .reqntid says"),
        (".maxntid 64", {"block": 96}, {"block": 32}, "past the limit of 64"),
        (".explicitcluster", {}, {"cluster": 1}, "not what its directives say"),
    ],
)
def test_launch_past_a_limit(driver, directives, bad, good, message):
    kernel = driver.load(write_kernel("mov.b32 r, 1;", directives))
    rows = driver.upload(np.tile(ROWS, (8, 1)))
    with refused("cannot launch kernel: .*" + message):
        driver.launch(kernel, [rows, NO_MAP], **bad)
    driver.launch(kernel, [rows, NO_MAP], **good)
    assert driver.download(rows, ROWS)[0, 3] == 1


def test_most_shared_memory(driver):
    kernel = driver.load(
        write_kernel("st.shared.b32 [tile+232444], 7; ld.shared.b32 r, [tile+232444];")
    )
    with refused("232449 bytes of shared memory are past the limit of 232448"):
        driver.call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED, 232449)
    driver.call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED, 232448)
    driver.launch(kernel, [rows := driver.upload(ROWS), NO_MAP], block=1, shared=232448)
    assert driver.download(rows, ROWS)[0, 3] == 7


def test_parameters_in_one_buffer(driver):
    rows, buffer = driver.upload(ROWS), np.zeros(24, np.uint64)
    buffer[0], size = rows, np.array([buffer.nbytes], np.uint64)
    extra = np.array([1, buffer.ctypes.data, 2, size.ctypes.data, 0], np.uint64)
    driver.call("cuLaunchKernel", driver.load(INCREMENT), 1, 1, 1, 32, 1, 1, 0, 0, None, extra)
    assert (driver.download(rows, ROWS)[:, 3] == 1).all()


def test_modules(driver):
    ptx = INCREMENT.replace(".extern", ".global .u16 table[3] = {5, 6};\n.extern")
    module = driver.create("cuModuleLoadData", ptx.encode())
    table = driver.create("cuModuleGetGlobal_v2", None, module, b"table")
    assert driver.download(table, np.zeros(3, np.uint16)).tolist() == [5, 6, 0]
    with refused("NOT_FOUND: the module has no other"):
        driver.create("cuModuleGetFunction", module, b"other")
    kernel = driver.create("cuModuleGetFunction", module, b"kernel")
    driver.call("cuModuleUnload", module)
    with refused("INVALID_HANDLE"):
        driver.launch(kernel, [table, NO_MAP])
    with refused("NO_BINARY_FOR_GPU: the simulator runs PTX"):
        driver.load("\x7fELF")
    with refused("Hopper cannot run PTX for sm_100a"):
        driver.load(INCREMENT.replace("sm_90a", "sm_100a"))
    with refused("needs .target sm_90a"):
        driver.load(write_kernel("wgmma.fence.sync.aligned;").replace("sm_90a", "sm_90"))


def test_error_log(driver):
    log = ctypes.create_string_buffer(30)
    options, values = np.int32([5, 6]), np.array([ctypes.addressof(log), 30], np.uint64)
    with refused("INVALID_PTX"):
        driver.create("cuModuleLoadDataEx", b"\n\nnonsense", 2, options, values)
    assert (log.value, values[1]) == (b"PTX line 3: expected '.versio", 29)
