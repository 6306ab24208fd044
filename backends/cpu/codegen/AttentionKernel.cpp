// for each unit of this task         a run of the rows of one matrix
//   for each band of rows            a few strips
//     multiply by the keys           each B is packed as the first band uses it
//     for each row
//       run the epilogue and the softmax, in L1
//     multiply by the values, and run its epilogue
//
// Only a band of the scores ever exists, so attention takes memory
// that grows with the sequence and not with its square. A whole row is at hand,
// so a softmax is the one that was written, with no rescaling.

#include "backends/cpu/codegen/AttentionKernel.h"

#include "backends/cpu/codegen/Chunks.h"
#include "backends/cpu/codegen/Panels.h"
#include "backends/cpu/codegen/RowStages.h"
#include "compiler/ir/Threshold.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// This many strips use a block of a B while it is in L1.
constexpr Threshold kStripsInBand{"strips in a band", 8, 1};
constexpr Threshold kBlockElements{"block of attention", 4 << 10, 16};

/// Enough to repay packing the Bs once more.
constexpr Threshold kLeastStrips{"strips in a run", 32, 1};
constexpr int64_t kUnitsPerThread = 8;

/// How many of the last loops over rows meet the same B, as the queries of
/// several heads may.
size_t countSharing(const AttentionProduct &product) {
  auto isShared = [&](unsigned loop) {
    return llvm::is_contained(product.a.ownLoops, loop);
  };
  auto backward = llvm::reverse(product.rows);
  return llvm::find_if_not(backward, isShared) - backward.begin();
}

Matmul describe(Stage stage, const AttentionProduct &product, size_t sharing) {
  return {.stage = stage,
          .a = product.a,
          .b = product.b,
          .batch = llvm::to_vector(ArrayRef(product.rows).drop_back(sharing)),
          .m = llvm::to_vector(ArrayRef(product.rows).take_back(sharing)),
          .n = product.n,
          .k = {product.k}};
}

/// One of the two matmuls, with all of its B and a band of its sums.
struct Product : MatmulScope {
  Product(Task &task, const Matmul &matmul, const Target &target)
      : MatmulScope(task, matmul, target),
        microkernel{sum, lanes, columns / lanes, /*isPacked=*/true},
        panels(n.ceilDiv(columns)), panelSize(k * columns),
        // The extra vector keeps rows from falling into the same cache sets.
        stride(panels * columns + lanes), chunks(b, k), toPartial(b, 0) {}

  /// With `hasPartialSums`, some may wait between two calls of a strip.
  void allocate(Index height, Value hasPartialSums) {
    packed = task.allocateScratch(sum, panels * panelSize);
    toPartial = (height * stride).onlyIf(hasPartialSums, 0);
    sums = task.allocateScratch(sum, toPartial + height * stride);
  }

  void pack(const Point &origin, Range block, Range depth) {
    packPanels(*this, origin, block, depth, packed,
               block.begin * panelSize + depth.begin * columns, panelSize);
  }

  /// Row i of A starts at `first + i * step`.
  Microkernel::Operands getOperands(Value a, Index first, Index step,
                                    Range rows, Range block, Range depth) {
    SmallVector<Index> offsets;
    for (int64_t row = 0; row < Microkernel::kRows; ++row)
      offsets.push_back(first + (rows.begin + row) * step + depth.begin);
    Index inB = block.begin * panelSize + depth.begin * columns;
    Microkernel::Operands x{.a = a,
                            .b = packed,
                            .c = sums,
                            .aOffsets = offsets,
                            .bOffset = inB,
                            .bStride = panelSize,
                            .bAhead = inB,
                            .cOffset =
                                rows.begin * stride + block.begin * columns,
                            .cStride = stride,
                            .rows = rows.getSize(),
                            .panels = block.getSize(),
                            .depth = depth.getSize()};
    x.placeInSum(b, depth.begin, k, chunks, x.cOffset + toPartial);
    return x;
  }

  /// Cuts k into blocks of at most `size`, each within one chunk. A sum of
  /// nothing is still written.
  void forDepths(Index size, function_ref<void(Range)> body) {
    forRange(b, 0, k.max(1), chunks.length, [&](Index first) {
      Index end = (first + chunks.length).min(k);
      forRange(b, first, end.max(1), size,
               [&](Index begin) { body({begin, (begin + size).min(end)}); });
    });
  }

  /// Computes a row of A into `memref`.
  void copyRow(const Point &row, Value memref, Index offset) {
    TensorView to = TensorView::getDense(b, memref, sum, k);
    to.offset = offset;
    copyRun(row, {Index(b, 0), k}, to, lanes,
            [&](const LaneBuilder &all, const Point &point) {
              return evaluate(all, matmul.a.value, point);
            });
  }

  /// Rows are counted from the start of the band.
  TensorView getSums(Index row) {
    TensorView view = TensorView::getDense(b, sums, sum, {m, stride});
    view.offset = row * stride;
    return view;
  }

  Microkernel microkernel;
  Index panels;
  Index panelSize;
  Index stride;
  Chunks chunks;
  /// From a sum to that of its unfinished chunk, in `sums`.
  Index toPartial;
  Value packed;
  Value sums;
};

class AttentionKernel {
public:
  AttentionKernel(Task &task, const Matmul &before, const Fusion &softmax,
                  const Matmul &after, const Target &target)
      : task(task), b(task.b), softmax(softmax), first(task, before, target),
        second(task, after, target),
        height(first.m.max(1).min(Microkernel::kRows *
                                  kStripsInBand.get(b.getContext()))),
        readsAInPlace(before.a.isPlain() && before.m.size() == 1 &&
                      first.getStride(before.a, before.k[0]).is(1)),
        mayReadBInPlace(
            after.b.isPlain() && second.getStride(after.b, after.n).is(1) &&
            second.n.isMultipleOf(second.columns) &&
            first.m.getConstant().value_or(0) <= Microkernel::kRows) {}

  SmallVector<Microkernel> emit(int64_t width) {
    // A row that is passed on takes the place of the sums that it came from.
    first.stride = first.stride.max(second.k.roundUp(first.lanes));
    first.allocate(height, first.chunks.isCompensated);
    second.allocate(height, flag(b, true));
    if (!readsAInPlace)
      packedA = task.allocateScratch(first.sum, height * first.k);
    if (second.matmul.a.isPlain()) {
      TensorView &passed = getPassed();
      passed.memref = first.sums;
      std::fill(passed.strides.begin(), passed.strides.end() - 1, Index(b, 0));
    }
    RowStages stages(task, softmax.stages,
                     first.matmul.batch.size() + first.matmul.m.size(), width);
    stages.keepRow(first.stage.getLast()->getResult(0));

    Index matrices = first.count(first.matmul.batch);
    Index strips = first.m.ceilDiv(Microkernel::kRows);
    Index work = matrices * first.m.roundUp(Microkernel::kRows) *
                 (first.k * first.n + second.k * second.n + stages.workPerRow);
    Index wanted = task.countTasks(work, kUnitsPerThread);
    auto shareOf = [&](Index units) { return units.ceilDiv(matrices.max(1)); };
    Index runs = shareOf(wanted)
                     .min(shareOf(task.threads)
                              .max(strips / kLeastStrips.get(b.getContext())))
                     .min(strips)
                     .max(1);
    Value isEmpty = strips.min(second.n).equals(0);
    auto [begin, end] = task.share(Index(b, 0).onlyIf(isEmpty, matrices * runs),
                                   task.countTasks(work, 4 * kUnitsPerThread));
    forRange(b, begin, end, 1, [&](Index unit) {
      auto getStart = [&](Index run) {
        return (run * strips / runs * Microkernel::kRows).min(first.m);
      };
      Range rows{getStart(unit % runs), getStart(unit % runs + 1)};
      Value isNew = either(b, unit.equals(begin), rows.begin.equals(0));
      forRange(b, rows.begin, rows.end, height, [&](Index row) {
        emitBand(stages, unit / runs, {row, (row + height).min(rows.end)},
                 both(b, isNew, row.equals(rows.begin)));
      });
    });
    SmallVector<Microkernel> called = {first.microkernel, second.microkernel};
    if (mayReadBInPlace)
      called.push_back(getUnpackedMicrokernel());
    return called;
  }

private:
  TensorView &getPassed() {
    return task.scope.getView(second.matmul.a.operand->get());
  }

  Microkernel getUnpackedMicrokernel() const {
    Microkernel microkernel = second.microkernel;
    microkernel.isPacked = false;
    return microkernel;
  }

  void forBlocks(Index count, Index size, function_ref<void(Range)> body) {
    forRange(b, 0, count, size,
             [&](Index begin) { body({begin, (begin + size).min(count)}); });
  }

  void emitBand(RowStages &stages, Index matrix, Range band, Value packs) {
    Point origin = first.getOrigin(matrix), target = second.getOrigin(matrix);
    multiplyFirst(origin, band, packs);
    forRange(b, band.begin, band.end, 1, [&](Index row) {
      Index place = row - band.begin;
      first.finish(origin, {row, row + 1}, {Index(b, 0), first.panels},
                   first.getSums(place));
      SmallVector<Index> indices;
      Point point = first.at(origin, first.matmul.m, row);
      for (unsigned loop :
           llvm::concat<const unsigned>(first.matmul.batch, first.matmul.m))
        indices.emplace_back(b, point[loop].value);
      if (second.matmul.a.isPlain())
        getPassed().offset = place * first.stride;
      stages.emit(indices);
      if (!second.matmul.a.isPlain())
        second.copyRow(second.at(target, second.matmul.m, row), first.sums,
                       place * first.stride);
    });
    multiplySecond(target, band, packs);
    second.finish(target, band, {Index(b, 0), second.panels},
                  second.getSums(Index(b, 0)));
  }

  void multiplyFirst(const Point &origin, Range band, Value packs) {
    const Matmul &matmul = first.matmul;
    Value a = packedA;
    Index start(b, 0), step = first.k;
    if (readsAInPlace) {
      a = first.getView(matmul.a).memref;
      start = first.getOffset(matmul.a, first.at(origin, matmul.m, band.begin));
      step = first.getStride(matmul.a, matmul.m[0]);
    } else {
      forRange(b, band.begin, band.end, 1, [&](Index row) {
        first.copyRow(first.at(origin, matmul.m, row), packedA,
                      (row - band.begin) * first.k);
      });
    }
    Range whole{Index(b, 0), first.k};
    Index size =
        Index(b, kBlockElements.get(b.getContext())) / first.panelSize.max(1);
    forBlocks(first.panels, size.max(1), [&](Range block) {
      when(b, packs, [&] { first.pack(origin, block, whole); });
      first.forDepths(first.chunks.length, [&](Range depth) {
        forBlocks(
            band.getSize(), Index(b, Microkernel::kRows), [&](Range rows) {
              first.microkernel.call(
                  b, first.getOperands(a, start, step, rows, block, depth));
            });
      });
    });
  }

  void multiplySecond(const Point &origin, Range band, Value packs) {
    const Matmul &matmul = second.matmul;
    Range all{Index(b, 0), second.panels};
    // With one strip, a packed B would be used only once.
    Value inPlace =
        both(b, flag(b, mayReadBInPlace), second.m <= Microkernel::kRows);
    Index size = Index(b, kBlockElements.get(b.getContext())) / second.n.max(1);
    second.forDepths(size.max(1).roundUp(Matmul::kMaxSpan), [&](Range depth) {
      auto getOperands = [&](Range rows) {
        return second.getOperands(first.sums, Index(b, 0), first.stride, rows,
                                  all, depth);
      };
      when(b, negate(b, inPlace), [&] {
        when(b, packs, [&] { second.pack(origin, all, depth); });
        forBlocks(
            band.getSize(), Index(b, Microkernel::kRows),
            [&](Range rows) { second.microkernel.call(b, getOperands(rows)); });
      });
      if (!mayReadBInPlace)
        return;
      when(b, inPlace, [&] {
        Microkernel::Operands x = getOperands({Index(b, 0), second.m});
        x.b = second.getView(matmul.b).memref;
        x.bOffset = second.getOffset(matmul.b,
                                     second.at(origin, matmul.k, depth.begin));
        x.bStride = second.getStride(matmul.b, matmul.k[0]);
        getUnpackedMicrokernel().call(b, x);
      });
    });
  }

  Task &task;
  Builder &b;
  const Fusion &softmax;
  Product first;
  Product second;
  /// The most rows in a band.
  Index height;
  bool readsAInPlace;
  bool mayReadBInPlace;
  Value packedA;
};

} // namespace

std::array<Matmul, 2> getProducts(const Attention &attention) {
  size_t sharing = std::min(countSharing(attention.scoreProduct),
                            countSharing(attention.outputProduct));
  return {
      describe(attention.scores.stages[0], attention.scoreProduct, sharing),
      describe(attention.output.stages[0], attention.outputProduct, sharing)};
}

SmallVector<Microkernel>
emitAttentionKernel(Task &task, const std::array<Matmul, 2> &products,
                    const Fusion &softmax, const Target &target,
                    int64_t width) {
  return AttentionKernel(task, products[0], softmax, products[1], target)
      .emit(width);
}

} // namespace tercet::cpu
