"""Wraps a few lines of PTX as a kernel."""

import numpy as np

from backends.hopper.sim.test.cuda_driver import Driver


def write_kernel(body: str, directives: str = "") -> str:
    """Each thread loads a row of four words as a, b, c and r, and stores r over the last.

    `rows` is the address of the first row, and `row` that of the thread's.
    """
    return f""".version 8.3
    .target sm_90a
    .address_size 64
    .extern .shared .align 1024 .b8 smem[];
    .visible .entry kernel(.param .u64 rows_param, .param .align 64 .b8 map_param[128])
    {directives} {{
      .reg .pred p, q;
      .reg .b16 h<4>;
      .reg .b32 a, b, c, r, x, tid, tile;
      .reg .b64 rows, row, map, d;
      ld.param.u64 rows, [rows_param];
      cvta.param.u64 map, map_param;
      mov.u32 tile, smem; mov.u32 tid, %tid.x; mov.u32 x, %ctaid.x; mov.u32 r, %ntid.x;
      mad.lo.u32 x, x, r, tid;
      mad.wide.u32 row, x, 16, rows;
      ld.global.v4.b32 {{a, b, c, r}}, [row];
      {body}
      st.global.b32 [row+12], r;
    }}"""


NO_MAP = np.zeros(128, np.uint8)


def run_kernel(
    driver: Driver,
    ptx: str,
    *columns: np.ndarray,
    block: int = 32,
    cluster: int = 0,
    tensor_map: np.ndarray = NO_MAP,
) -> np.ndarray:
    """Takes the 32 bits of a, b and c for each thread, and gives those of r."""
    rows = np.zeros((len(columns[0]), 4), np.uint32)
    for position, column in enumerate(columns):
        rows[:, position] = column.view(np.uint32) if column.itemsize == 4 else column
    address = driver.upload(rows)
    driver.launch(
        driver.load(ptx), [address, tensor_map], len(rows) // block, block, 16384, cluster
    )
    return driver.download(address, rows)[:, 3].copy()
