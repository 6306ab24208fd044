#include "backends/cpu/codegen/Blocking.h"

#include "compiler/ir/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet::cpu {
static int64_t knob(const char *name, int64_t value) { const char *s = getenv(name); return s ? atoll(s) : value; }
namespace {

/// A block of B is read once for each strip, so it has to stay in L2, beside the
/// next block and the sums. Every x86-64 core with AVX2 has 256 KiB or more.
const int64_t kBlockBytes = knob("KB", 128) << 10;

/// Of one row of A in one block: a strip of these stays in L1.
const int64_t kDepthBytes = knob("KD", 2048);

/// Rows of an unpacked B that are streamed at once; prefetchers follow few more.
const int64_t kStreams = knob("KS", 8);

/// Of one row of C in one block.
const int64_t kMaxColumns = knob("KC", 256);
const int64_t kMaxStreamedColumns = knob("KSC", 2048);

/// Enough rows to repay fetching, or packing, a block of B.
const int64_t kMaxStrips = knob("KM", 48);
const int64_t kMaxStripsWhenPacking = knob("KMP", 96);

/// Several units for each thread let one that was delayed be helped out.
const int64_t kUnitsPerThread = knob("KU", 4);
const int64_t kTasksPerThread = knob("KT", 32);

} // namespace

Blocking Blocking::choose(Task &task, const Problem &problem, const Strip &strip) {
  Builder &b = task.b;
  auto index = [&](int64_t value) { return Index(b, value); };
  auto flag = [&](bool value) -> Value {
    return b.create<arith::ConstantOp>(b.getBoolAttr(value));
  };
  int64_t bytes = getStorageBits(strip.element) / 8;
  int64_t columns = strip.getColumns();

  // With one strip nothing of B is reused, and B is simply streamed.
  Value isOneStrip = problem.m <= Strip::kRows;
  Value inPlace = both(b, isOneStrip, flag(problem.isReadableInPlace));
  Value streamsWeight = both(b, isOneStrip, flag(problem.isPrepacked));

  Index k = problem.k.max(1);
  Index maxDepth =
      index(kStreams).onlyIf(inPlace, k.onlyIf(streamsWeight, kDepthBytes / bytes));
  Index depth = k.ceilDiv(k.ceilDiv(maxDepth)).roundUp(Strip::kPrefetchShares);

  Index fitting = (index(kBlockBytes) / (depth * (columns * bytes))).max(1);
  Index maxPanels =
      index(kMaxStreamedColumns / columns)
          .onlyIf(inPlace, index(kMaxColumns / columns)
                               .onlyIf(streamsWeight, fitting.min(kMaxColumns / columns)));
  Cut strips{problem.m.ceilDiv(Strip::kRows), index(1)};
  Cut panels{problem.n.ceilDiv(columns), index(1)};
  strips.blocks =
      strips.count.ceilDiv(problem.isPrepacked ? kMaxStrips : kMaxStripsWhenPacking)
          .max(1);
  panels.blocks = panels.count.ceilDiv(maxPanels).max(1);

  // Threads divide the larger operand between them, and each reads all of the
  // smaller. Dividing the rows would repeat the packing of B, if there is any.
  Value isRowMajor = problem.isPrepacked ? problem.n < problem.m
                                         : problem.n * kUnitsPerThread < problem.m;
  Index work = problem.batch * problem.m.max(Strip::kRows) * problem.n * k;
  Index wanted =
      task.countTasks(work, kUnitsPerThread).min(task.threads.onlyIf(inPlace, kUnitsPerThread * (1 << 20)));
  auto refine = [&](Cut &cut, const Cut &other, Value isDivided) {
    Index others = problem.batch.max(1) * other.blocks;
    Index blocks = cut.blocks.max(wanted.ceilDiv(others));
    blocks = blocks.roundUp(task.threads.min(wanted)).onlyIf(others < wanted, blocks);
    cut.blocks = blocks.min(cut.count).max(1).onlyIf(isDivided, cut.blocks);
  };
  refine(strips, panels, isRowMajor);
  refine(panels, strips, b.createOrFold<arith::XOrIOp>(isRowMajor, flag(true)));

  return {strips,
          panels,
          depth,
          k.ceilDiv(depth),
          task.countTasks(work, kTasksPerThread),
          inPlace,
          isRowMajor};
}

} // namespace tercet::cpu
