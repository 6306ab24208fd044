"""Tensor maps, and the forms of bulk copy that Triton's matmuls do not use."""

import numpy as np
import pytest

from backends.hopper.sim.test.cuda_driver import DriverError
from backends.hopper.sim.test.kernels import run_kernel, write_kernel

TENSOR_LOAD = "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes"


def write_load(size, copy):
    """Gives each thread its word of what `copy` has put at `tile`."""
    return write_kernel(f"""setp.eq.u32 q, tid, 0;
        @q mbarrier.init.shared.b64 [tile+8192], 1;
        @q mbarrier.arrive.expect_tx.shared.b64 _, [tile+8192], {size};
        fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;
        {copy}
        again: mbarrier.try_wait.parity.shared.b64 p, [tile+8192], 0; @!p bra again;
        mad.lo.u32 x, tid, 4, tile; ld.shared.b32 r, [x];""")


@pytest.fixture
def load_box(driver, assemble):
    def load(tensor, box, start, size, **options):
        corner = ", ".join(map(str, start[::-1]))
        copy = f"@q {TENSOR_LOAD.format(len(box))} [tile], [map, {{{corner}}}], [tile+8192];"
        tensor_map = driver.map_tensor(driver.upload(tensor), tensor, box, **options)
        ptx = assemble(write_load(4 * size, copy))
        words = run_kernel(driver, ptx, np.zeros(size), block=size, tensor_map=tensor_map)
        return words.view(tensor.dtype)

    return load


@pytest.mark.parametrize("rank", [1, 3, 5])
@pytest.mark.parametrize("fill", [0, 1])
def test_box_past_every_edge(load_box, rank, fill):
    shape, box, start = (
        (2, 1, 2, 3, 8)[-rank:],
        (2, 2, 3, 5, 16)[-rank:],
        (1, 0, -1, -1, -4)[-rank:],
    )
    tensor = 1 + np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    padded = np.pad(tensor, 4, constant_values=np.nan if fill else 0)
    expected = padded[tuple(slice(4 + s, 4 + s + n) for s, n in zip(start, box, strict=True))]
    np.testing.assert_array_equal(
        load_box(tensor, box, start, expected.size, fill=fill), expected.ravel()
    )


def test_box_with_steps(load_box):
    tensor = np.arange(80, dtype=np.int32).reshape(10, 8)
    actual = load_box(tensor, [7, 4], [1, 4], 12, steps=[3, 1])
    np.testing.assert_array_equal(actual, tensor[1:8:3, 4:].ravel())


def test_each_block_multicasts_a_part_to_all(driver, assemble):
    tensor = np.arange(128, dtype=np.int32).reshape(4, 32)
    copy = f"""mov.u32 x, %cluster_ctarank; mad.lo.u32 r, x, 128, tile;
        @q {TENSOR_LOAD.format(2)}.multicast::cluster [r], [map, {{0, x}}], [tile+8192], 15;"""
    tensor_map = driver.map_tensor(driver.upload(tensor), tensor, [1, 32])
    ptx = assemble(write_load(512, copy))
    words = run_kernel(driver, ptx, np.zeros(1024), block=128, cluster=4, tensor_map=tensor_map)
    np.testing.assert_array_equal(words, np.tile(tensor.ravel(), 8))
    (counters,) = driver.launches
    assert counters.global_reads.bytes - 16 * 1024 == 2 * tensor.nbytes
    assert counters.shared_writes.bytes == 8 * tensor.nbytes


def test_run_of_bytes(driver, assemble):
    copy = """@q cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes
        [tile], [rows+16], 128, [tile+8192];"""
    words = run_kernel(driver, assemble(write_load(128, copy + "bar.sync 0;")), np.arange(32))
    np.testing.assert_array_equal(words[::4], np.arange(1, 9))


@pytest.mark.parametrize(("wait", "expected"), [("wait_group.read", 5), ("wait_group", 9)])
def test_store_lands_as_late_as_it_may(driver, assemble, wait, expected):
    ptx = write_kernel(f"""st.shared.v4.b32 [tile], {{9, 9, 9, 9}}; fence.proxy.async;
        cp.async.bulk.global.shared::cta.bulk_group [rows], [tile], 16;
        cp.async.bulk.commit_group; cp.async.bulk.{wait} 0;
        ld.global.b32 r, [rows]; add.u64 row, row, 16;""")
    rows = np.full((2, 4), 5, np.uint32)
    address = driver.upload(rows)
    driver.launch(driver.load(assemble(ptx)), [address, np.zeros(128, np.uint8)], 1, 1, 16)
    assert driver.download(address, rows).tolist() == [[9] * 4, [5, 5, 5, expected]]


def test_map_past_its_allocation(driver):
    tensor = np.zeros((4, 32), np.int32)
    tensor_map = driver.map_tensor(driver.upload(tensor[:3]), tensor, [4, 32])
    ptx = write_load(512, f"@q {TENSOR_LOAD.format(2)} [tile], [map, {{0, 0}}], [tile+8192];")
    with pytest.raises(DriverError, match="16 bytes at offset 384 of an allocation of 384"):
        run_kernel(driver, ptx, np.zeros(32), tensor_map=tensor_map)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"address": 8}, "globalAddress must be aligned to 16"),
        ({"like": np.zeros((4, 466), np.int8)}, r"globalStrides\[0\] is 466"),
        ({"like": np.zeros((0, 512), np.int8)}, r"global(Dim\[1\]|Strides\[0\]) is 0"),
        ({"like": np.zeros([16] * 6, np.int8), "box": [16] * 6}, "tensorRank must be from 1 to 5"),
        ({"box": [257, 16]}, r"boxDim\[1\] is 257"),
        ({"box": [4, 24]}, r"boxDim\[0\] must span a multiple of 16 bytes"),
        ({"swizzle": 1}, "spans 64 bytes, which is more than the swizzle"),
        ({"swizzle": 4}, "Hopper has no such swizzle"),
        ({"steps": [9, 1]}, r"elementStrides\[1\] is 9"),
        ({"fill": 1}, "NaN only for a float type"),
    ],
)
def test_map_is_refused(driver, change, message):
    valid = {"address": 4096, "like": np.zeros((4, 512), np.int8), "box": [4, 64]}
    assert driver.map_tensor(**valid).any()
    with pytest.raises(DriverError, match="INVALID_VALUE: .*" + message):
        driver.map_tensor(**valid | change)
