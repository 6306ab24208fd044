#include "backends/cpu/codegen/Blocking.h"

#include "compiler/codegen/LongSums.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Threshold.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// Of one row of A in one block: a strip of these stays in L1.
constexpr int64_t kDepthBytes = 2048;

/// Rows of an unpacked B that are streamed at once; prefetchers follow few
/// more.
constexpr int64_t kStreams = 8;

/// Of one row of C in one block.
constexpr Threshold kMaxColumns{"block columns", 256, 64};
constexpr Threshold kMaxStreamedColumns{"streamed columns", 2048, 64};

/// Enough rows to repay fetching, or packing, a block of B.
constexpr Threshold kMaxStrips{"block strips", 48, 1};
constexpr Threshold kMaxStripsWhenPacking{"block strips when packing", 96, 1};

/// A must be this many times the size of B before threads each pack all of B.
constexpr int64_t kRowsBeforeRepacking = 4;

/// Several units for each thread let one that was delayed be helped out.
constexpr int64_t kUnitsPerThread = 8;
constexpr int64_t kTasksPerThread = 32;

} // namespace

Blocking Blocking::choose(Task &task, const Problem &problem,
                          const Microkernel &microkernel) {
  Builder &b = task.b;
  MLIRContext *context = b.getContext();
  auto index = [&](int64_t value) { return Index(b, value); };
  int64_t bytes = getStorageBits(microkernel.element) / 8;
  int64_t columns = microkernel.getColumns();

  Value inPlace =
      both(b, problem.hasFewRows, flag(b, problem.isReadableInPlace));
  Value streamsWeight =
      both(b, problem.hasFewRows, flag(b, problem.isStreamable));

  Index k = problem.k.max(1);
  // An A that is turned takes the least depth, to leave room for more panels.
  int64_t units =
      problem.turnsA ? 1 : kDepthBytes / (kContractionChunk * bytes);
  Index maxDepth = index(kStreams).onlyIf(
      inPlace, k.onlyIf(streamsWeight, problem.chunks.unit * units));
  Index depth = k.min(maxDepth).roundUp(problem.depthMultiple);

  int64_t blockPanels = kMaxColumns.get(context) / columns;
  Index fitting =
      problem.turnsA
          ? index(blockPanels)
          : (index(kBlockBytes.get(context)) / (depth * (columns * bytes)))
                .max(1);
  Index maxPanels = index(kMaxStreamedColumns.get(context) / columns)
                        .onlyIf(inPlace, index(blockPanels)
                                             .onlyIf(streamsWeight,
                                                     fitting.min(blockPanels)));
  Cut strips{problem.m.ceilDiv(Microkernel::kRows), index(1)};
  Cut panels{problem.n.ceilDiv(columns), index(1)};
  strips.blocks =
      strips.count
          .ceilDiv(problem.isPrepacked ? kMaxStrips.get(context)
                                       : kMaxStripsWhenPacking.get(context))
          .max(1);
  panels.blocks = panels.count.ceilDiv(maxPanels).max(1);

  // Threads divide the larger operand between them, and each reads all of the
  // smaller. Dividing the rows would repeat the packing of B, if there is any.
  Value isRowMajor = problem.isPrepacked
                         ? problem.n < problem.m
                         : problem.n * kRowsBeforeRepacking < problem.m;
  // Dividing the columns would repeat the turning of A.
  if (problem.turnsA)
    isRowMajor = either(b, isRowMajor, problem.n <= problem.m * 2);
  Index work =
      problem.batch * problem.m.max(Microkernel::kRows) * problem.n * k;
  // Streams from an unpacked B are kept as long as they can be.
  Index wanted = task.countTasks(work, 1).onlyIf(
      inPlace, task.countTasks(work, problem.turnsA ? 2 : kUnitsPerThread));
  auto refine = [&](Cut &cut, const Cut &other, Value isDivided) {
    Index others = problem.batch.max(1) * other.blocks;
    Index blocks = cut.blocks.max(wanted.ceilDiv(others));
    blocks = blocks.roundUp(task.threads.min(wanted))
                 .onlyIf(others < wanted, blocks);
    cut.blocks = blocks.min(cut.count).max(1).onlyIf(isDivided, cut.blocks);
  };
  refine(strips, panels, isRowMajor);
  refine(panels, strips, negate(b, isRowMajor));

  return {strips,
          panels,
          depth,
          k.ceilDiv(depth),
          task.countTasks(work, kTasksPerThread),
          inPlace,
          streamsWeight,
          isRowMajor};
}

} // namespace tercet::cpu
