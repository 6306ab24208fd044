"""Small kernels with one fault each, and their corrected twins.

A line that starts with `-` is only in the faulty kernel, and one with `+` only in its twin.
`// here` marks the line that the report must name. A kernel leaves its answer in `r`.
"""

from dataclasses import dataclass

# `data` is 16 rows of 512 bytes that are all 1. `map` has boxes of 16 by 16 of those, and so has
# `ragged`, whose rows end after 466.
HEAD = """.version 8.3
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 smem[];
.visible .entry kernel(.param .align 64 .b8 map_param[128], .param .align 64 .b8 ragged_param[128],
    .param .u64 data_param, .param .u64 answers_param) .maxntid 384 .maxnreg 128 {
  .reg .pred first, p;
  .reg .b32 r, x, tid, rank, group, tile, mine, full, empty, a<4>, c<4>;
  .reg .b64 map, ragged, data, descriptor, d;
  cvta.param.u64 map, map_param;
  cvta.param.u64 ragged, ragged_param;
  ld.param.u64 data, [data_param];
  mov.u32 tid, %tid.x;
  mov.u32 rank, %ctaid.x;
  shr.u32 group, tid, 7;
  setp.eq.u32 first, tid, 0;
  mov.u32 tile, smem;
  mad.lo.u32 mine, tid, 4, tile;
  add.u32 full, tile, 2048;
  add.u32 empty, tile, 2056;
  shr.u32 x, tile, 4;
  cvt.u64.u32 descriptor, x;
  or.b64 descriptor, descriptor, 0x80000;
  mov.b32 a0, 0x01010101; mov.b32 a1, a0; mov.b32 a2, a0; mov.b32 a3, a0;
  mov.b32 c0, 0; mov.b32 c1, 0; mov.b32 c2, 0; mov.b32 c3, 0;
  mov.b32 r, 0;
"""
TAIL = """
  ld.param.u64 d, [answers_param];
  red.global.max.u32 [d], r;
}
"""
SHARED_BYTES = 2064

ONES = 0x01010101
# It adds 32 to each accumulator, if the tile's 256 bytes are all 1.
WGMMA = (
    "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {c0,c1,c2,c3}, {a0,a1,a2,a3}, descriptor, 1;"
)
FENCE = "wgmma.fence.sync.aligned;"
COMMIT = "wgmma.commit_group.sync.aligned;"
WAIT = "wgmma.wait_group.sync.aligned 0;"
MULTIPLY = f"{FENCE} {WGMMA} {COMMIT} {WAIT} mov.b32 r, c3;"
FILL = "st.shared.b32 [mine], a0; fence.proxy.async; bar.sync 0;"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
BULK_WAIT = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"


def init(barrier: str, count: int) -> str:
    return f"@first mbarrier.init.shared.b64 [{barrier}], {count}; bar.sync 0;"


def wait(barrier: str, parity: int = 0) -> str:
    poll = f"mbarrier.try_wait.parity.shared.b64 p, [{barrier}], {parity};"
    return f"{{ again: {poll} @!p bra again; }}"


def expect(size: int = 256) -> str:
    return f"@first mbarrier.arrive.expect_tx.shared.b64 _, [full], {size};"


def load(to: str = "tile", column: int = 0, ranks: int = 0) -> str:
    modifier, mask = (".multicast::cluster", f", {ranks}") if ranks else ("", "")
    return (
        "@first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        f"{modifier} [{to}], [map, {{{column}, 0}}], [full]{mask};"
    )


def store(tensor: str = "map", column: int = 0, source: str = "tile") -> str:
    return (
        "@first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
        f" [{tensor}, {{{column}, 0}}], [{source}];"
    )


@dataclass(frozen=True)
class Hazard:
    # A regular expression.
    report: str
    # The greatest `r` of the twin.
    answer: int
    body: str
    threads: int = 128
    blocks: int = 1
    cluster: int = 0

    def write(self, is_faulty: bool) -> str:
        lines = (line.strip() for line in self.body.splitlines())
        kept = (line.lstrip("+-") for line in lines if line[:1] != "-+"[is_faulty])
        return HEAD + "\n".join(kept) + TAIL


HAZARDS = {
    "global read out of bounds": Hazard(
        r"thread 127 .*out of bounds: 4 bytes at offset 8192 of an allocation of 8192",
        ONES,
        """mad.wide.u32 d, tid, 4, data;
        -ld.global.b32 r, [d+7684]; // here
        +ld.global.b32 r, [d+7680];""",
    ),
    "shared write out of bounds": Hazard(
        r"thread 127 .*out of bounds: 4 bytes at offset 2064 of shared memory",
        0,
        """-st.shared.b32 [mine+1556], a0; // here
        +st.shared.b32 [mine+1552], a0;""",
    ),
    "local read out of bounds": Hazard(
        r"out of bounds: 4 bytes at offset 8 of local memory",
        ONES,
        """.local .align 4 .b8 own[8];
        mov.u64 d, own; st.local.b32 [d+4], a0;
        -ld.local.b32 r, [d+8]; // here
        +ld.local.b32 r, [d+4];""",
    ),
    "misaligned vector": Hazard(
        r"misaligned: 0x\w+8 is not a multiple of 16",
        ONES,
        """-ld.global.v4.b32 {r, c1, c2, c3}, [data+8]; // here
        +ld.global.v4.b32 {r, c1, c2, c3}, [data+16];""",
    ),
    "read of what nothing wrote": Hazard(
        r"thread 127 .*uninitialised read: nothing has written byte 512",
        ONES,
        f"""{FILL}
        -ld.shared.b32 r, [mine+4]; // here
        +ld.shared.b32 r, [mine];""",
    ),
    "read races with a write": Hazard(
        r"race: nothing orders this use of byte \d+ of shared memory after the (read|write) at",
        7,
        f"""{FILL}
        @first st.shared.b32 [tile], 7;
        +bar.sync 0;
        ld.shared.b32 r, [tile];""",
    ),
    "writes race": Hazard(
        r"race: .* after the write at line \d+ by thread \d+",
        0,
        """-st.shared.b32 [tile], tid; // here
        +st.shared.b32 [mine], tid;""",
    ),
    "lanes of one warp race": Hazard(
        r"race: .* after the write at line \d+ by thread 1 ",
        31,
        """st.shared.b32 [mine], tid; xor.b32 x, mine, 4;
        +bar.warp.sync -1;
        ld.shared.b32 r, [x]; // here""",
        threads=32,
    ),
    "read races with atomics": Hazard(
        r"race: ",
        128,
        """@first st.shared.b32 [tile], 0;
        bar.sync 0; red.shared.add.u32 [tile], 1;
        +bar.sync 0;
        ld.shared.b32 r, [tile];""",
    ),
    "flag without release": Hazard(
        r"race: .* byte 4 .* after the write",
        7,
        """@first st.shared.b32 [tile], 0;
        bar.sync 0;
        @first st.shared.b32 [tile+4], 7;
        -@first st.relaxed.cta.shared.b32 [tile], 1;
        +@first st.release.cta.shared.b32 [tile], 1;
        spin: ld.acquire.cta.shared.b32 x, [tile]; setp.eq.u32 p, x, 0; @p bra spin;
        ld.shared.b32 r, [tile+4]; // here""",
    ),
    "no wait for cp.async": Hazard(
        r"missing wait: .* by cp.async of thread",
        ONES,
        """cp.async.ca.shared.global [mine], [data], 4; cp.async.commit_group;
        -cp.async.wait_group 1;
        +cp.async.wait_group 0;
        ld.shared.b32 r, [mine]; // here""",
    ),
    "cp.async is not tied to its mbarrier": Hazard(
        r"missing wait: .* by cp.async of thread 0 ",
        ONES,
        f"""{init("full", 128)}
        cp.async.ca.shared.global [mine], [data], 4;
        -mbarrier.arrive.shared.b64 _, [full];
        +cp.async.mbarrier.arrive.noinc.shared.b64 [full];
        {wait("full")}
        ld.shared.b32 r, [tile]; // here""",
    ),
    "wait for the wrong phase": Hazard(
        r"missing wait: .* by a bulk copy",
        32,
        f"""{init("full", 1)} {expect()} {load()} bar.sync 0;
        -{wait("full", 1)}
        +{wait("full", 0)}
        {MULTIPLY} // here""",
    ),
    "too few bytes expected": Hazard(
        r"missing wait: .* byte 256 .* by a bulk copy",
        ONES,
        f"""{init("full", 1)}
        -{expect(256)}
        +{expect(512)}
        {load()} {load("tile+256")} bar.sync 0; {wait("full")}
        ld.shared.b32 r, [tile+256]; // here""",
    ),
    "mbarrier used before its start is seen": Hazard(
        r"no mbarrier has been initialised|race: ",
        0,
        """@first mbarrier.init.shared.b64 [full], 128;
        +bar.sync 0;
        mbarrier.arrive.shared.b64 _, [full]; // here""",
    ),
    "no first wgmma.fence": Hazard(
        r"missing wgmma.fence before the first WGMMA",
        32,
        f"""{FILL}
        +{FENCE}
        {WGMMA} // here
        {COMMIT} {WAIT} mov.b32 r, c0;""",
    ),
    "no wgmma.fence after a write": Hazard(
        r"missing wgmma.fence: line \d+ has used a2 since",
        48,
        f"""{FILL} {FENCE}
        mov.b32 a2, 0x02020202;
        +{FENCE}
        {WGMMA} // here
        {COMMIT} {WAIT} mov.b32 r, c0;""",
    ),
    "accumulator read in flight": Hazard(
        r"WGMMA in flight: c1 is an accumulator",
        32,
        f"""{FILL} {FENCE} {WGMMA}
        +{COMMIT}
        {WAIT}
        mov.b32 r, c1; // here""",
    ),
    "next turn overwrites the operand": Hazard(
        r"WGMMA in flight: a0 is an operand",
        96,
        f"""{FILL} mov.b32 x, 3;
        turn: ld.global.b32 a0, [data]; // here
        {FENCE} {WGMMA} {COMMIT}
        -wgmma.wait_group.sync.aligned 1;
        +{WAIT}
        sub.u32 x, x, 1; setp.ne.u32 p, x, 0; @p bra turn;
        {WAIT} mov.b32 r, c0;""",
    ),
    "no proxy fence between producer and consumer": Hazard(
        r"missing proxy fence: no fence.proxy.async lies between the write at line",
        32,
        f"""{init("full", 128)} setp.eq.u32 p, group, 1; @p bra consumer;
        st.shared.b32 [mine], a0;
        +fence.proxy.async;
        mbarrier.arrive.shared.b64 _, [full]; bra end;
        consumer: {wait("full")}
        {MULTIPLY} // here
        end:""",
        threads=256,
    ),
    "no barrier between producer and consumer": Hazard(
        r"race: |uninitialised read|stage reused",
        32,
        f"""setp.eq.u32 p, group, 1; @p bra consumer;
        st.shared.b32 [mine], a0; fence.proxy.async;
        +bar.arrive 1, 256;
        bra end;
        consumer:
        +bar.sync 1, 256;
        {MULTIPLY}
        end:""",
        threads=256,
    ),
    "proxy fence before the write": Hazard(
        r"missing proxy fence",
        0,
        f"""-fence.proxy.async; st.shared.b32 [mine], a0;
        +st.shared.b32 [mine], a0; fence.proxy.async;
        bar.sync 0;
        {store()} // here
        {BULK_WAIT}""",
    ),
    "stage refilled under a WGMMA": Hazard(
        r"stage reused too early: .* by a WGMMA of warpgroup 0",
        32,
        f"""{init("full", 1)} {expect()} {load()} {wait("full")} {FENCE} {WGMMA} {COMMIT}
        +{WAIT}
        bar.sync 0; {expect()}
        {load()} // here
        {wait("full", 1)} {WAIT} mov.b32 r, c0;""",
    ),
    "stage released before its loads finish": Hazard(
        r"missing proxy fence: no fence.proxy.async lies between the read at line",
        0x01010101,
        f"""{init("full", 1)} {init("empty", 128)}
        setp.ne.u32 p, group, 0; @p bra producer;
        {expect()} {load()} {wait("full")}
        ld.shared.b32 r, [tile];
        +fence.proxy.async;
        mbarrier.arrive.shared.b64 _, [empty]; bra end;
        producer: setp.eq.u32 first, tid, 128; {wait("empty")} {expect()}
        {load()} // here
        {wait("full", 1)} mov.b32 r, 0x01010101;
        end:""",
        threads=256,
    ),
    "wait covers one warpgroup of two": Hazard(
        r"stage reused too early: .* by a WGMMA of warpgroup 2|missing wait: .* by a bulk copy"
        r"|deadlock",
        32,
        f"""{init("full", 1)}
        -{init("empty", 128)}
        +{init("empty", 256)}
        setp.ne.u32 p, group, 0; @p bra consumer;
        {expect()} {load()} {wait("empty")} {expect()} {load()} {wait("full", 1)} bra end;
        consumer: {wait("full")} {MULTIPLY}
        -setp.eq.u32 p, group, 1;
        +setp.ne.u32 p, group, 0;
        @p mbarrier.arrive.shared.b64 _, [empty];
        end:""",
        threads=384,
    ),
    "source rewritten under a store": Hazard(
        r"stage reused too early: .* by a bulk store of thread 0 ",
        0,
        f"""{FILL} {store()} cp.async.bulk.commit_group;
        +cp.async.bulk.wait_group.read 0;
        bar.sync 0;
        st.shared.b32 [mine], 5; // here
        {BULK_WAIT}""",
    ),
    "write after the read of a thread that exits": Hazard(
        r"race: nothing orders this use of byte 0 of shared memory after the read",
        7,
        f"""
        {FILL}
        setp.eq.u32 p, tid, 127;
        @p ld.shared.b32 x, [tile];
        @p st.relaxed.cta.shared.b32 [tile+4], 0;
        @p exit;
        again: ld.relaxed.cta.shared.b32 x, [tile+4]; setp.ne.u32 p, x, 0; @p bra again;
        +bar.sync 0;
        @first st.shared.b32 [tile], 7; // here
        @first ld.shared.b32 r, [tile];
        """,
    ),
    "exit under a store": Hazard(
        r"missing wait: the block exits while the bulk copy at line \d+",
        0,
        f"""{FILL} {store()}
        +{BULK_WAIT}""",
    ),
    "store of 466 columns": Hazard(
        r"TMA stores 16 bytes at a time, so it would overwrite the 14 after a row of 466",
        0,
        f"""{FILL}
        -{store("ragged", 464)} // here
        +{store("ragged", 448)}
        {BULK_WAIT}""",
    ),
    "tail store at an odd column": Hazard(
        r"misaligned: the box starts at byte 450",
        0,
        f"""{FILL}
        -{store("ragged", 450)} // here
        +{store("ragged", 448)}
        {BULK_WAIT}""",
    ),
    "stage at an address that TMA refuses": Hazard(
        r"misaligned: 0x\w+ is not a multiple of 128",
        0,
        f"""{init("full", 1)} {expect()}
        -{load("tile+320")} // here
        +{load("tile+384")}
        {wait("full")}""",
    ),
    "multicast before the peer is ready": Hazard(
        r"no mbarrier has been initialised|race: .* of block \(1, 0, 0\)",
        32,
        f"""{init("full", 1)} {expect()}
        +{CLUSTER_SYNC}
        setp.eq.and.u32 first, rank, 0, first;
        {load(ranks=3)} // here
        {wait("full")} {MULTIPLY}""",
        blocks=2,
        cluster=2,
    ),
    "peer exits before it is read": Hazard(
        r"shared memory of block \(1, 0, 0\), which has exited",
        1,
        f"""st.shared.b32 [mine], rank; {CLUSTER_SYNC}
        setp.eq.u32 p, rank, 1;
        -@p exit;
        -{CLUSTER_SYNC}
        mapa.shared::cluster.u32 x, mine, 1;
        ld.shared::cluster.b32 r, [x]; // here
        +{CLUSTER_SYNC}""",
        blocks=2,
        cluster=2,
    ),
    "deadlock on bytes that never come": Hazard(
        r"(?s)deadlock.* waits for an mbarrier whose phase 0 lacks 0 of 1 arrivals and 256 bytes",
        0,
        f"""{init("full", 1)}
        -{expect(512)}
        +{expect(256)}
        {load()}
        {wait("full")} // here""",
    ),
    "deadlock on two barriers": Hazard(
        r"(?s)deadlock.* waits for barrier 0.* waits for barrier 1",
        0,
        """-bar.sync group; // here
        +bar.sync 1;""",
        threads=256,
    ),
    "deadlock on registers": Hazard(
        r"(?s)deadlock.* waits for 112 more registers",
        0,
        """setp.eq.u32 p, group, 0; @p bra producer;
        -setmaxnreg.inc.sync.aligned.u32 240; // here
        +setmaxnreg.inc.sync.aligned.u32 216;
        bra end;
        producer: setmaxnreg.dec.sync.aligned.u32 40;
        end:""",
        threads=256,
    ),
    "deadlock on a flag in global memory": Hazard(
        r"(?s)deadlock.* waits for a change at",
        5,
        """+@first atom.global.add.u32 x, [data], 1;
        spin: ld.volatile.global.u8 r, [data]; // here
        setp.lt.u32 p, r, 5; @p bra spin;""",
        blocks=4,
    ),
    "barrier that some lanes skip": Hazard(
        r"divergence: the guard is false in lanes 0x1,",
        0,
        """-@!first bar.sync 0; // here
        +bar.sync 0;""",
    ),
    "shuffle from a lane that takes no part": Hazard(
        r"thread 15 .*it reads lane 16, which takes no part",
        15,
        """setp.lt.u32 p, tid, 16;
        -@p shfl.sync.down.b32 r, tid, 1, 31, 0xFFFF; // here
        +@p shfl.sync.down.b32 r, tid, 1, 15, 0xFFFF;""",
    ),
}
