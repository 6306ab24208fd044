// for each block of rows
//   pack A                              stays in L2
//   for each few panels
//     for each block of depth
//       decode B to f32, if need be, and pack it in the order of the tiles
//       multiply each square
//     run the epilogue

#include "backends/cpu/codegen/PairKernel.h"

#include "backends/cpu/codegen/AcrossRows.h"
#include "backends/cpu/codegen/Blocking.h"
#include "backends/cpu/codegen/EncodedWeight.h"
#include "backends/cpu/codegen/Panels.h"
#include "backends/cpu/codegen/RowBlocks.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr Threshold kBlockDepth{"depth of a block of pairs", 1024, kBlockSide};
constexpr Threshold kMaxBlockRows{"rows in a block of pairs", 256, kBlockSide};
/// Of the panels that are multiplied together.
constexpr int64_t kWidth = 64;
/// Each task packs A again.
constexpr int64_t kTasksPerThread = 4;

bool isPlainBf16(const Factor &factor) {
  auto extension = factor.value.getDefiningOp<arith::ExtFOp>();
  return extension && extension.getIn() == factor.getElement() &&
         factor.getElement().getType().isBF16();
}

class PairKernel {
public:
  PairKernel(MatmulScope &operands, const Target &target)
      : operands(operands), b(operands.b), matmul(operands.matmul),
        isStaged(
            matmul.layout == Matmul::Layout::AsGiven ||
            (matmul.layout == Matmul::Layout::Words && !isPlainBf16(matmul.b))),
        depth(operands.k.max(1)
                  .roundUp(kBlockSide)
                  .min(kBlockDepth.get(b.getContext()))),
        height(chooseHeight()), finisher(operands),
        pairs(operands, target, height, operands.k, Index(b, kWidth), depth) {}

  void emit() {
    Task &task = operands.task;
    row = task.allocateScratch(operands.sum, operands.k + kBlockSide);
    sums = task.allocateScratch(operands.sum,
                                (height + finisher.countSpareRows()) * kWidth);
    if (isStaged)
      staging = task.allocateScratch(operands.sum, depth * kWidth);

    Index work =
        operands.count(matmul.batch) * operands.m * operands.n * operands.k;
    RowBlocks blocks(operands, height, operands.n.ceilDiv(kWidth),
                     task.countTasks(work, kTasksPerThread));
    blocks.forEach([&](const Point &origin, Range rows, Range parts) {
      packRows(origin, rows);
      forRange(b, parts.begin, parts.end, 1, [&](Index part) {
        Index first = part * kWidth;
        multiply(origin, rows, {first, (first + kWidth).min(operands.n)});
      });
    });
  }

private:
  /// It depends on the sizes alone.
  Index chooseHeight() {
    // CPUs that have these units have 1 or 2 MiB of L2.
    int64_t bytes = kBlockBytes.get(b.getContext()) *
                    (matmul.unit == Matmul::Unit::Amx ? 6 : 3);
    Index most = (Index(b, bytes / 2) / operands.k.max(1))
                     .min(kMaxBlockRows.get(b.getContext()))
                     .max(kBlockSide);
    return operands.m.ceilDiv(operands.m.ceilDiv(most).max(1))
        .max(1)
        .roundUp(kBlockSide);
  }

  void packRows(const Point &origin, Range rows) {
    TensorView floats = TensorView::getDense(b, row, operands.sum, operands.k);
    forRange(b, rows.begin, rows.end, 1, [&](Index current) {
      Point start = operands.at(origin, matmul.m, current);
      operands.forRuns({Index(b, 0), operands.k}, [&](Range run) {
        TensorView part = floats;
        part.offset = run.begin;
        operands.copyRun(start, run, part, operands.lanes,
                         [&](const LaneBuilder &lanes, const Point &point) {
                           return operands.evaluate(lanes, matmul.a.value,
                                                    point);
                         });
      });
      pairs.packRow(current - rows.begin, floats);
    });
  }

  void multiply(const Point &origin, Range rows, Range along) {
    Range panels{along.begin / operands.columns,
                 along.end.ceilDiv(operands.columns)};
    WordMatrix c{sums, Index(b, 0), Index(b, kWidth)};
    pairs.clear(c, rows.getSize(), along.getSize());
    forRange(b, 0, operands.k, depth, [&](Index first) {
      Range part{first, (first + depth).min(operands.k)};
      if (isStaged)
        stage(origin, panels, part);
      auto read = [&](Index k, Index column) {
        Index panel = column / operands.columns,
              within = column % operands.columns;
        return isStaged ? readStaged(panel, k, within)
                        : readWeight(operands.countRowsBefore(
                                         origin, panels.begin + panel),
                                     first + k, within);
      };
      pairs.packColumns(along.getSize(), part.getSize(), Index(b, 0) < first,
                        read);
      pairs.multiply(c, rows.getSize(), {Index(b, 0), along.getSize()}, first,
                     {Index(b, 0), part.getSize()}, read);
    });
    finisher.finish(origin, rows, panels,
                    TensorView::getDense(b, sums, operands.sum,
                                         {height, Index(b, kWidth)}));
  }

  void stage(const Point &origin, Range panels, Range part) {
    Index panelSize = depth * operands.columns;
    if (matmul.layout == Matmul::Layout::AsGiven)
      return packPanels(operands, origin, panels, part, staging, Index(b, 0),
                        panelSize);
    forRange(b, panels.begin, panels.end, 1, [&](Index panel) {
      TensorView to = TensorView::getDense(b, staging, operands.sum,
                                           {depth, Index(b, operands.columns)});
      to.offset = (panel - panels.begin) * panelSize;
      decodePanel(operands, origin, panel, part, to);
    });
  }

  std::array<Value, 2> readStaged(Index panel, Index k, Index column) {
    auto read = [&](Index line) -> Value {
      return b.create<vector::LoadOp>(
          VectorType::get(kTileSide, operands.sum), staging,
          Value((panel * depth + line) * operands.columns + column));
    };
    return {read(k), read(k + 1)};
  }

  std::array<Value, 2> readWeight(Index start, Index k, Index column) {
    auto read = [&](Index line) {
      return Bits(b, operands.loadWords(start + line, column, kTileSide));
    };
    if (matmul.layout == Matmul::Layout::Panels)
      return {read(k).as(operands.sum),
              read((k + 1).min(operands.k - 1)).as(operands.sum)};
    Bits words = read(k);
    return {(words << 16).as(operands.sum),
            (words & 0xFFFF0000).as(operands.sum)};
  }

  MatmulScope &operands;
  Builder &b;
  const Matmul &matmul;
  /// B is not a weight of f32 or bf16, and so is first decoded to f32.
  bool isStaged;
  Index depth;
  Index height;
  Finisher finisher;
  Pairs pairs;
  Value row;
  Value sums;
  Value staging;
};

} // namespace

void emitPairKernel(MatmulScope &operands, const Target &target) {
  PairKernel(operands, target).emit();
}

} // namespace tercet::cpu
