// for each unit of this task            a block of strips by a block of panels
//   for each block of depth
//     pack or decode B, if need be      stays in L2
//     for each strip
//       multiply into scratch           A is read where it lies
//       after the last block of depth, run the epilogue from scratch
//
// A strip takes one offset for each row of A, so the windows of a convolution
// are never copied.

#include "backends/cpu/codegen/TiledKernel.h"

#include "backends/cpu/codegen/Blocking.h"
#include "backends/cpu/codegen/EncodedWeight.h"
#include "backends/cpu/codegen/Panels.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr int64_t kMostStreamedRows =
    Strip::kRows * (Strip::kPrefetchShares - 1);

class TiledKernel : MatmulScope {
public:
  explicit TiledKernel(const MatmulScope &operands)
      : MatmulScope(operands),
        strip{sum, lanes, columns / lanes, /*isPacked=*/true},
        isPrepacked(matmul.layout == Matmul::Layout::Panels),
        isEncoded(matmul.layout == Matmul::Layout::Words),
        readsAInPlace(matmul.a.isPlain() &&
                      getStride(matmul.a, matmul.k.back()).is(1)),
        mayReadBInPlace(!isPrepacked && matmul.b.isPlain() &&
                        matmul.k.size() == 1 &&
                        getStride(matmul.b, matmul.n).is(1) &&
                        m.getConstant().value_or(0) <= Strip::kRows),
        blocking(Blocking::choose(
            task,
            {.batch = count(matmul.batch),
             .m = m,
             .n = n,
             .k = k,
             .depthMultiple = matmul.a.isPlain() && matmul.b.isPlain()
                                  ? Strip::kPrefetchShares
                                  : Matmul::kMaxSpan,
             .isPrepacked = isPrepacked,
             .isStreamable = isPrepacked || (isEncoded && sum.isF32()),
             .isReadableInPlace = mayReadBInPlace},
            strip)),
        // The extra vector keeps rows from falling into the same cache sets.
        cStride(blocking.panels.getLargest() * columns + strip.lanes) {}

  SmallVector<Strip> emit() {
    Index keptStrips = Index(b, 1).onlyIf(blocking.depthBlocks.equals(1),
                                          blocking.strips.getLargest());
    sums = task.allocateScratch(strip.element,
                                keptStrips * Strip::kRows * cStride);
    if (!isPrepacked)
      packedB = task.allocateScratch(
          strip.element, Index(b, 0).onlyIf(blocking.streamsWeight,
                                            blocking.panels.getLargest() *
                                                blocking.depth * columns));
    if (!readsAInPlace || isEncoded)
      packedA =
          task.allocateScratch(strip.element, blocking.depth * Strip::kRows);
    if (isEncoded)
      staging = allocateStaging(*this);

    Index perMatrix = blocking.strips.blocks * blocking.panels.blocks;
    auto [begin, end] =
        task.share(count(matmul.batch) * perMatrix, blocking.tasks);
    forRange(b, begin, end, 1,
             [&](Index unit) { emitUnit(unit / perMatrix, unit % perMatrix); });
    if (mayReadBInPlace)
      return {strip, getUnpackedStrip()};
    if (mayStream())
      return {strip, getStreamingStrip()};
    return {strip};
  }

private:
  Strip getUnpackedStrip() {
    return {strip.element, strip.lanes, strip.vectors, /*isPacked=*/false};
  }

  bool mayStream() const {
    return isPrepacked && m.getConstant().value_or(0) <= kMostStreamedRows;
  }

  Strip getStreamingStrip() const {
    Strip streaming = strip;
    streaming.isStreaming = true;
    return streaming;
  }

  void emitUnit(Index matrix, Index unit) {
    const Cut &stripCut = blocking.strips;
    const Cut &panelCut = blocking.panels;
    Index stripBlock = (unit / panelCut.blocks)
                           .onlyIf(blocking.isRowMajor, unit % stripCut.blocks);
    Index panelBlock = (unit % panelCut.blocks)
                           .onlyIf(blocking.isRowMajor, unit / stripCut.blocks);
    Range strips{stripCut.getStart(stripBlock),
                 stripCut.getStart(stripBlock + 1)};
    Range panels{panelCut.getStart(panelBlock),
                 panelCut.getStart(panelBlock + 1)};
    Point origin = getOrigin(matrix);

    // Only whole panels can be read in place.
    Index firstPacked = (n / columns)
                            .min(panels.end)
                            .max(panels.begin)
                            .onlyIf(blocking.readsInPlace, panels.begin);
    Value inRegisters = both(b, blocking.streamsWeight, flag(b, isEncoded));
    Value usesStrips = negate(b, inRegisters);
    forRange(b, 0, blocking.depthBlocks, 1, [&](Index block) {
      Range depth{block * blocking.depth,
                  ((block + 1) * blocking.depth).min(k)};
      if (!isPrepacked)
        when(b, usesStrips,
             [&] { packB(origin, {firstPacked, panels.end}, depth); });
      forRange(b, strips.begin, strips.end, 1, [&](Index current) {
        Range rows{current * Strip::kRows,
                   ((current + 1) * Strip::kRows).min(m)};
        Index turn = current - strips.begin;
        Index place = Index(b, 0).onlyIf(blocking.depthBlocks.equals(1),
                                         turn * Strip::kRows * cStride);
        when(b, inRegisters, [&] { multiplyInRegisters(origin, panels); });
        when(b, usesStrips, [&] {
          multiply(origin, rows, panels, firstPacked, depth, place, turn);
        });
        when(b, (block + 1).equals(blocking.depthBlocks),
             [&] { finish(origin, rows, panels, getSums(place)); });
      });
    });
  }

  void packB(const Point &origin, Range panels, Range depth) {
    if (isEncoded)
      return forRange(b, panels.begin, panels.end, 1, [&](Index panel) {
        TensorView to = TensorView::getDense(
            b, packedB, sum, {blocking.depth, Index(b, columns)});
        to.offset = (panel - panels.begin) * blocking.depth * columns;
        decodePanel(*this, origin, panel, depth, to);
      });
    packPanels(*this, origin, panels, depth, packedB, Index(b, 0),
               blocking.depth * columns);
  }

  /// Copies one run of A's rows to `column` of `packedA`, for an A that is
  /// converted or does not run along k.
  void packA(const Point &origin, Range rows, Range run, Index column) {
    forRange(b, rows.begin, rows.end, 1, [&](Index row) {
      TensorView to = TensorView::getDense(b, packedA, sum, blocking.depth);
      to.offset = (row - rows.begin) * blocking.depth + column;
      copyRun(at(origin, matmul.m, row), run, to, strip.lanes,
              [&](const LaneBuilder &all, const Point &point) {
                return evaluate(all, matmul.a.value, point);
              });
    });
  }

  /// Where in a weight the panel's row `row` is.
  Index placeInWeight(const Point &origin, Index panel, Index row) {
    return (countRowsBefore(origin, panel) + row) * columns;
  }

  TensorView getSums(Index place) {
    TensorView view = TensorView::getDense(b, sums, sum, {m, cStride});
    view.offset = place;
    return view;
  }

  /// With one strip, a decoded panel would be used only once.
  void multiplyInRegisters(const Point &origin, Range panels) {
    Range rows{Index(b, 0), m};
    forRuns({Index(b, 0), k},
            [&](Range run) { packA(origin, rows, run, run.begin); });
    multiplyByPanels(*this, origin, panels,
                     TensorView::getDense(b, packedA, sum, {m, blocking.depth}),
                     getSums(Index(b, 0)), staging);
  }

  /// `turn` counts the strips that have used this block of B.
  void multiply(const Point &origin, Range rows, Range panels,
                Index firstPacked, Range depth, Index place, Index turn) {
    SmallVector<Index> rowOffsets;
    for (int64_t row = 0; row < Strip::kRows; ++row)
      rowOffsets.push_back(
          readsAInPlace
              ? getOffset(matmul.a, at(origin, matmul.m, rows.begin + row))
              : blocking.depth * row);

    forRuns(depth, [&](Range run) {
      Index shift(b, 0);
      if (readsAInPlace)
        shift = getOffset(matmul.a, at(origin, matmul.k, run.begin)) -
                getOffset(matmul.a, origin);
      else
        packA(origin, rows, run, Index(b, 0));
      Index inPackedB = (run.begin - depth.begin) * columns;
      Strip::Operands x{.a = readsAInPlace ? getView(matmul.a).memref : packedA,
                        .b = packedB,
                        .c = sums,
                        .aOffsets = llvm::map_to_vector(
                            rowOffsets, [&](Index row) { return row + shift; }),
                        .bOffset = inPackedB,
                        .bStride = blocking.depth * columns,
                        .bAhead = inPackedB,
                        .cOffset =
                            place + (firstPacked - panels.begin) * columns,
                        .cStride = cStride,
                        .rows = rows.getSize(),
                        .panels = panels.end - firstPacked,
                        .depth = run.getSize(),
                        .accumulate = Index(b, 0) < run.begin};
      if (isPrepacked) {
        x.b = getView(matmul.b).memref;
        x.bOffset = placeInWeight(origin, panels.begin, run.begin);
        x.bStride = k * columns;
        // The first strips each fetch their share of the block that comes next.
        Index share = run.begin - depth.begin +
                      run.getSize() * turn / Strip::kPrefetchShares;
        Index next = placeInWeight(
            origin, panels.begin.onlyIf(depth.end < k, panels.end),
            depth.end.onlyIf(depth.end < k, 0) + share);
        x.bAhead = next.onlyIf(turn < Strip::kPrefetchShares, x.bOffset);
      }
      // Too few strips cannot fetch all of the next block.
      Value streams = flag(b, false);
      if (mayStream()) {
        streams = both(b, both(b, turn.equals(0), x.rows.equals(Strip::kRows)),
                       m <= kMostStreamedRows);
        when(b, streams, [&] { getStreamingStrip().call(b, x); });
      }
      when(b, both(b, negate(b, streams), firstPacked < panels.end),
           [&] { strip.call(b, x); });
      if (!mayReadBInPlace)
        return;
      Point corner = at(origin, matmul.k, run.begin);
      corner[matmul.n] = panels.begin * columns;
      x.b = getView(matmul.b).memref;
      x.bOffset = getOffset(matmul.b, corner);
      x.bStride = getStride(matmul.b, matmul.k[0]);
      x.cOffset = place;
      x.panels = firstPacked - panels.begin;
      when(b, panels.begin < firstPacked,
           [&] { getUnpackedStrip().call(b, x); });
    });
  }

  Strip strip;
  bool isPrepacked;
  bool isEncoded;
  bool readsAInPlace;
  bool mayReadBInPlace;
  Blocking blocking;
  Index cStride;
  Value sums;
  Value packedA;
  Value packedB;
  Value staging;
};

} // namespace

SmallVector<Strip> emitTiledKernel(const MatmulScope &matmul) {
  return TiledKernel(matmul).emit();
}

} // namespace tercet::cpu
