// for each unit of this task         a run of the rows of one matrix
//   for each band of rows            a few strips
//     multiply by the first B        each B is packed as the first band uses it
//     for each row
//       run the epilogue and the row's stages, in L1
//     multiply by the second B, and run its epilogue
//
// Only a band of what the parts pass on ever exists, so attention takes memory
// that grows with the sequence and not with its square. A whole row is at hand,
// so a softmax is the one that was written, with no rescaling.

#include "backends/cpu/codegen/ChainKernel.h"

#include "backends/cpu/codegen/Chunks.h"
#include "backends/cpu/codegen/Panels.h"
#include "backends/cpu/codegen/RowStages.h"
#include "compiler/ir/Link.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// This many strips use a block of a B while it is in L1.
constexpr int64_t kStripsInBand = 8;
constexpr int64_t kBlockElements = 4 << 10;

/// Enough to repay packing the Bs once more.
constexpr int64_t kLeastStrips = 32;
constexpr int64_t kUnitsPerThread = 8;

/// How many of the last loops over rows meet the same B, as the queries of
/// several heads may.
size_t countSharing(const Link &link) {
  auto isShared = [&](unsigned loop) {
    return llvm::is_contained(link.a.ownLoops, loop);
  };
  auto backward = llvm::reverse(link.rows);
  return llvm::find_if_not(backward, isShared) - backward.begin();
}

Matmul describe(Stage stage, const Link &link, size_t sharing) {
  return {.stage = stage,
          .a = link.a,
          .b = link.b,
          .batch = llvm::to_vector(ArrayRef(link.rows).drop_back(sharing)),
          .m = llvm::to_vector(ArrayRef(link.rows).take_back(sharing)),
          .n = link.n,
          .k = {link.k}};
}

/// One of the two matmuls, with all of its B and a band of its sums.
struct Product : MatmulScope {
  Product(Task &task, const Matmul &matmul, const Target &target)
      : MatmulScope(task, matmul, target),
        strip{sum, lanes, columns / lanes, /*isPacked=*/true},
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
  Strip::Operands getOperands(Value a, Index first, Index step, Range rows,
                              Range block, Range depth) {
    SmallVector<Index> offsets;
    for (int64_t row = 0; row < Strip::kRows; ++row)
      offsets.push_back(first + (rows.begin + row) * step + depth.begin);
    Index inB = block.begin * panelSize + depth.begin * columns;
    Strip::Operands x{.a = a,
                      .b = packed,
                      .c = sums,
                      .aOffsets = offsets,
                      .bOffset = inB,
                      .bStride = panelSize,
                      .bAhead = inB,
                      .cOffset = rows.begin * stride + block.begin * columns,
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

  Strip strip;
  Index panels;
  Index panelSize;
  Index stride;
  Chunks chunks;
  /// From a sum to that of its unfinished chunk, in `sums`.
  Index toPartial;
  Value packed;
  Value sums;
};

class ChainKernel {
public:
  ChainKernel(Task &task, const Matmul &before, const Part &middle,
              const Matmul &after, const Target &target)
      : task(task), b(task.b), middle(middle), first(task, before, target),
        second(task, after, target),
        height(first.m.max(1).min(Strip::kRows * kStripsInBand)),
        readsAInPlace(before.a.isPlain() && before.m.size() == 1 &&
                      first.getStride(before.a, before.k[0]).is(1)),
        mayReadBInPlace(after.b.isPlain() &&
                        second.getStride(after.b, after.n).is(1) &&
                        second.n.isMultipleOf(second.columns) &&
                        first.m.getConstant().value_or(0) <= Strip::kRows) {}

  SmallVector<Strip> emit(int64_t width) {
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
    RowStages stages(task, middle.stages,
                     first.matmul.batch.size() + first.matmul.m.size(), width);
    stages.keepRow(first.stage.getLast()->getResult(0));

    Index matrices = first.count(first.matmul.batch);
    Index strips = first.m.ceilDiv(Strip::kRows);
    Index work = matrices * first.m.roundUp(Strip::kRows) *
                 (first.k * first.n + second.k * second.n + stages.workPerRow);
    Index wanted = task.countTasks(work, kUnitsPerThread);
    auto shareOf = [&](Index units) { return units.ceilDiv(matrices.max(1)); };
    Index runs = shareOf(wanted)
                     .min(shareOf(task.threads).max(strips / kLeastStrips))
                     .min(strips)
                     .max(1);
    Value isEmpty = strips.min(second.n).equals(0);
    auto [begin, end] = task.share(Index(b, 0).onlyIf(isEmpty, matrices * runs),
                                   task.countTasks(work, 4 * kUnitsPerThread));
    forRange(b, begin, end, 1, [&](Index unit) {
      auto getStart = [&](Index run) {
        return (run * strips / runs * Strip::kRows).min(first.m);
      };
      Range rows{getStart(unit % runs), getStart(unit % runs + 1)};
      Value isNew = either(b, unit.equals(begin), rows.begin.equals(0));
      forRange(b, rows.begin, rows.end, height, [&](Index row) {
        emitBand(stages, unit / runs, {row, (row + height).min(rows.end)},
                 both(b, isNew, row.equals(rows.begin)));
      });
    });
    SmallVector<Strip> called = {first.strip, second.strip};
    if (mayReadBInPlace)
      called.push_back(getUnpackedStrip());
    return called;
  }

private:
  TensorView &getPassed() {
    return task.scope.getView(second.matmul.a.operand->get());
  }

  Strip getUnpackedStrip() const {
    Strip strip = second.strip;
    strip.isPacked = false;
    return strip;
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
    Index size = Index(b, kBlockElements) / first.panelSize.max(1);
    forBlocks(first.panels, size.max(1), [&](Range block) {
      when(b, packs, [&] { first.pack(origin, block, whole); });
      first.forDepths(first.chunks.length, [&](Range depth) {
        forBlocks(band.getSize(), Index(b, Strip::kRows), [&](Range rows) {
          first.strip.call(
              b, first.getOperands(a, start, step, rows, block, depth));
        });
      });
    });
  }

  void multiplySecond(const Point &origin, Range band, Value packs) {
    const Matmul &matmul = second.matmul;
    Range all{Index(b, 0), second.panels};
    // With one strip, a packed B would be used only once.
    Value inPlace = both(b, flag(b, mayReadBInPlace), second.m <= Strip::kRows);
    Index size = Index(b, kBlockElements) / second.n.max(1);
    second.forDepths(size.max(1).roundUp(Matmul::kMaxSpan), [&](Range depth) {
      auto getOperands = [&](Range rows) {
        return second.getOperands(first.sums, Index(b, 0), first.stride, rows,
                                  all, depth);
      };
      when(b, negate(b, inPlace), [&] {
        when(b, packs, [&] { second.pack(origin, all, depth); });
        forBlocks(band.getSize(), Index(b, Strip::kRows),
                  [&](Range rows) { second.strip.call(b, getOperands(rows)); });
      });
      if (!mayReadBInPlace)
        return;
      when(b, inPlace, [&] {
        Strip::Operands x = getOperands({Index(b, 0), second.m});
        x.b = second.getView(matmul.b).memref;
        x.bOffset = second.getOffset(matmul.b,
                                     second.at(origin, matmul.k, depth.begin));
        x.bStride = second.getStride(matmul.b, matmul.k[0]);
        getUnpackedStrip().call(b, x);
      });
    });
  }

  Task &task;
  Builder &b;
  const Part &middle;
  Product first;
  Product second;
  /// The most rows in a band.
  Index height;
  bool readsAInPlace;
  bool mayReadBInPlace;
  Value packedA;
};

} // namespace

SmallVector<Strip> emitChainKernel(Task &task, ArrayRef<Part> parts,
                                   const Target &target, int64_t width) {
  Stage first = parts[0].stages[0], second = parts[2].stages[0];
  OpOperand &passed = *parts[1].stages.back().getLast()->use_begin();
  std::optional<Link> before = Link::matchFirst(first.root, first.getLast());
  std::optional<Link> after = Link::matchSecond(passed);
  if (!before || !after)
    llvm::report_fatal_error("a chain lacks a link");
  size_t sharing = std::min(countSharing(*before), countSharing(*after));
  return ChainKernel(task, describe(first, *before, sharing), parts[1],
                     describe(second, *after, sharing), target)
      .emit(width);
}

} // namespace tercet::cpu
