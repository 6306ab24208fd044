// for each unit of this task            a block of strips by a block of panels
//   for each block of depth
//     pack or decode B, if need be      stays in L2
//     for each band                     a strip, or more if squares are turned
//       multiply into scratch           A is read where it lies, if it can be
//       after the last block of depth, run the epilogue from scratch
//
// A strip takes one offset for each row of A, so the windows of a convolution
// are never copied.

#include "backends/cpu/codegen/TiledKernel.h"

#include "backends/cpu/codegen/AcrossRows.h"
#include "backends/cpu/codegen/Blocking.h"
#include "backends/cpu/codegen/EncodedWeight.h"
#include "backends/cpu/codegen/Fetches.h"
#include "backends/cpu/codegen/Panels.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr int64_t kMostStreamedRows =
    Microkernel::kRows * (Microkernel::kPrefetchShares - 1);

/// Starting the microkernel's loop on a shorter run of A costs more than
/// copying it.
constexpr int64_t kLeastRun = 32;

class TiledKernel : MatmulScope {
public:
  explicit TiledKernel(const MatmulScope &operands)
      : MatmulScope(operands),
        microkernel{sum, lanes, columns / lanes, /*isPacked=*/true},
        isPrepacked(matmul.layout == Matmul::Layout::Panels),
        isEncoded(matmul.layout == Matmul::Layout::Words),
        readsAInPlace(matmul.a.isPlain() &&
                      getStride(matmul.a, matmul.k.back()).is(1) &&
                      !(matmul.packsShortRuns && hasShortRuns())),
        turnsA(readsAcrossRows(*this)), finisher(*this),
        stripsInBand(turnsA || finisher.writesAcrossRows() ? kStripsToTurn : 1),
        fetches(*this, !readsAInPlace && !turnsA, finisher.writesAcrossRows()),
        mayReadBInPlace(!isPrepacked && matmul.b.isPlain() &&
                        matmul.k.size() == 1 &&
                        getStride(matmul.b, matmul.n).is(1) &&
                        m.getConstant().value_or(0) <= Microkernel::kRows),
        chunks(b, k),
        blocking(Blocking::choose(
            task,
            {.batch = count(matmul.batch),
             .m = m,
             .n = n,
             .k = k,
             .chunks = chunks,
             .depthMultiple = matmul.a.isPlain() && matmul.b.isPlain()
                                  ? Microkernel::kPrefetchShares
                                  : Matmul::kMaxSpan,
             .isPrepacked = isPrepacked,
             .isStreamable = isPrepacked || (isEncoded && sum.isF32()),
             .isReadableInPlace = mayReadBInPlace,
             .turnsA = turnsA},
            microkernel)),
        // The extra vector keeps rows from falling into the same cache sets.
        cStride(blocking.panels.getLargest() * columns + microkernel.lanes),
        aStride(blocking.depth.roundUp(lanes) + lanes), runs(findRuns()),
        toPartial(b, 0) {
    microkernel.hasGaps = readsAInPlace && runs && runs->step;
    microkernel.takesChunks = isPrepacked && !(readsAInPlace && runs);
    microkernel.takesFetches = !fetches.isEmpty();
    if (isPrepacked)
      microkernel.pieces = countPieces();
  }

  SmallVector<Microkernel> emit() {
    Index keptStrips = Index(b, stripsInBand)
                           .onlyIf(blocking.depthBlocks.equals(1),
                                   blocking.strips.getLargest());
    // What outlasts a block of depth waits for every strip at once, and any
    // other partial sum for one strip at a time.
    outlastsBlock =
        either(b, chunks.isCompensated, blocking.depth < chunks.length.min(k));
    Index partialStrips = keptStrips.onlyIf(outlastsBlock, 1);
    toPartial =
        (keptStrips * Microkernel::kRows + finisher.countSpareRows()) * cStride;
    sums = task.allocateScratch(microkernel.element,
                                toPartial + partialStrips * Microkernel::kRows *
                                                cStride);
    if (!isPrepacked)
      packedB = task.allocateScratch(
          microkernel.element,
          Index(b, 0).onlyIf(blocking.streamsWeight,
                             blocking.panels.getLargest() * blocking.depth *
                                 columns));
    if (!readsAInPlace || isEncoded)
      packedA = task.allocateScratch(
          microkernel.element,
          aStride * (m.roundUp(Microkernel::kRows)
                         .min(stripsInBand * Microkernel::kRows) +
                     (turnsA ? lanes : 0)));
    if (isEncoded)
      staging = allocateStaging(*this);

    Index perMatrix = blocking.strips.blocks * blocking.panels.blocks;
    auto [begin, end] =
        task.share(count(matmul.batch) * perMatrix, blocking.tasks);
    forRange(b, begin, end, 1,
             [&](Index unit) { emitUnit(unit / perMatrix, unit % perMatrix); });
    if (mayReadBInPlace)
      return {microkernel, getUnpackedMicrokernel()};
    if (mayStream())
      return {microkernel, getStreamingMicrokernel()};
    return {microkernel};
  }

private:
  bool hasShortRuns() {
    std::optional<Runs> found = findRuns();
    return found &&
           found->length.getConstant().value_or(kLeastRun) < kLeastRun &&
           n.getConstant().value_or(0) > columns;
  }

  Microkernel getUnpackedMicrokernel() {
    return {microkernel.element, microkernel.lanes, microkernel.vectors,
            /*isPacked=*/false};
  }

  bool mayStream() const {
    return isPrepacked && !microkernel.hasGaps &&
           m.getConstant().value_or(0) <= kMostStreamedRows;
  }

  Microkernel getStreamingMicrokernel() const {
    Microkernel streaming = microkernel;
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
      auto getRows = [&](Index begin, Index end) {
        return Range{begin * Microkernel::kRows,
                     (end * Microkernel::kRows).min(m)};
      };
      forRange(b, strips.begin, strips.end, stripsInBand, [&](Index first) {
        Index count = stripsInBand == 1
                          ? Index(b, 1)
                          : (strips.end - first).min(stripsInBand);
        Range band = getRows(first, first + count);
        Index turn = first - strips.begin;
        Index place = Index(b, 0).onlyIf(blocking.depthBlocks.equals(1),
                                         turn * Microkernel::kRows * cStride);
        when(b, readsAInPlace ? inRegisters : flag(b, true),
             [&] { packA(origin, band, depth); });
        when(b, inRegisters, [&] { multiplyInRegisters(origin, panels); });
        when(b, usesStrips, [&] {
          forRange(b, 0, count, 1, [&](Index i) {
            multiply(origin, getRows(first + i, first + i + 1), panels,
                     firstPacked, depth, i * Microkernel::kRows, place,
                     turn + i);
          });
        });
        when(b, (block + 1).equals(blocking.depthBlocks),
             [&] { finisher.finish(origin, band, panels, getSums(place)); });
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

  TensorView getPackedA() {
    return TensorView::getDense(b, packedA, sum, {m, aStride});
  }

  /// For an A that is converted or does not run along k.
  void packA(const Point &origin, Range rows, Range depth) {
    if (turnsA)
      return forRuns(depth, [&](Range run) {
        TensorView to = getPackedA();
        to.offset = run.begin - depth.begin;
        packAcrossRows(*this, origin, rows, run, to);
      });
    forRange(b, rows.begin, rows.end, 1, [&](Index row) {
      Point start = at(origin, matmul.m, row);
      forRuns(depth, [&](Range run) {
        TensorView to = TensorView::getDense(b, packedA, sum, aStride);
        to.offset = (row - rows.begin) * aStride + run.begin - depth.begin;
        copyRun(
            start, run, to, microkernel.lanes,
            [&](const LaneBuilder &all, const Point &point) {
              return evaluate(all, matmul.a.value, point);
            },
            /*hasRoom=*/true);
      });
    });
  }

  /// Where in a weight the panel's row `row` is.
  Index placeInWeight(const Point &origin, Index panel, Index row) {
    return (countRowsBefore(origin, panel) + row) * matmul.storedColumns;
  }

  TensorView getSums(Index place) {
    TensorView view = TensorView::getDense(b, sums, sum, {m, cStride});
    view.offset = place;
    return view;
  }

  /// With one strip, a decoded panel would be used only once.
  void multiplyInRegisters(const Point &origin, Range panels) {
    multiplyByPanels(*this, origin, panels, getPackedA(), getSums(Index(b, 0)),
                     getSums(toPartial), staging);
  }

  /// `rows` start at row `inBand` of a band whose sums are at `bandPlace`.
  /// `turn` counts the strips that have used this block of B.
  void multiply(const Point &origin, Range rows, Range panels,
                Index firstPacked, Range depth, Index inBand, Index bandPlace,
                Index turn) {
    Index place = bandPlace + inBand * cStride;
    Index partial = toPartial + place.onlyIf(outlastsBlock, 0);
    SmallVector<Index> rowOffsets;
    for (int64_t row = 0; row < Microkernel::kRows; ++row)
      rowOffsets.push_back(
          readsAInPlace
              ? getOffset(matmul.a, at(origin, matmul.m, rows.begin + row))
              : (inBand + row) * aStride);

    auto ahead = fetches.list(origin, rows, inBand, panels, depth);

    auto multiplyRun = [&](Range run) {
      Index shift = run.begin - depth.begin;
      if (readsAInPlace)
        shift = getOffset(matmul.a, at(origin, matmul.k, run.begin)) -
                getOffset(matmul.a, origin);
      Index inPackedB = (run.begin - depth.begin) * columns;
      Index unpacked = (firstPacked - panels.begin) * columns;
      Microkernel::Operands x{
          .a = readsAInPlace ? getView(matmul.a).memref : packedA,
          .b = packedB,
          .c = sums,
          .aOffsets = llvm::map_to_vector(
              rowOffsets, [&](Index row) { return row + shift; }),
          .bOffset = inPackedB,
          .bStride = blocking.depth * columns,
          .bAhead = inPackedB,
          .cOffset = place + unpacked,
          .cStride = cStride,
          .rows = rows.getSize(),
          .panels = panels.end - firstPacked,
          .depth = run.getSize()};
      x.placeInSum(b, run.begin, k, chunks, partial + unpacked);
      if (microkernel.takesFetches) {
        x.fetches = ahead;
        // One call for the block is enough.
        for (Microkernel::Fetch &fetch : x.fetches)
          fetch.lines = fetch.lines.onlyIf(run.end.equals(depth.end), 0);
      }
      if (microkernel.hasGaps) {
        Index length = runs->length.max(1);
        x.gaps = {length - run.begin % length, length, *runs->step - length};
      }
      if (isPrepacked) {
        x.b = getView(matmul.b).memref;
        x.bOffset = placeInWeight(origin, panels.begin, run.begin);
        x.bStride = k * columns;
        // The first strips each fetch their share of the block that comes next.
        Index share = (run.begin - depth.begin + depth.getSize() * turn) /
                      Microkernel::kPrefetchShares;
        Index next = placeInWeight(
            origin, panels.begin.onlyIf(depth.end < k, panels.end),
            depth.end.onlyIf(depth.end < k, 0) + share);
        x.bAhead = next.onlyIf(turn < Microkernel::kPrefetchShares, x.bOffset);
      }
      // Too few strips cannot fetch all of the next block.
      Value streams = flag(b, false);
      if (mayStream()) {
        streams =
            both(b, both(b, turn.equals(0), x.rows.equals(Microkernel::kRows)),
                 m <= kMostStreamedRows);
        when(b, streams, [&] { getStreamingMicrokernel().call(b, x); });
      }
      when(b, both(b, negate(b, streams), firstPacked < panels.end),
           [&] { microkernel.call(b, x); });
      if (!mayReadBInPlace)
        return;
      Point corner = at(origin, matmul.k, run.begin);
      corner[matmul.n] = panels.begin * columns;
      x.b = getView(matmul.b).memref;
      x.bOffset = getOffset(matmul.b, corner);
      x.bStride = getStride(matmul.b, matmul.k[0]);
      x.cOffset = x.cOffset - unpacked;
      x.resumeOffset = partial;
      x.fetches.clear();
      x.panels = firstPacked - panels.begin;
      when(b, panels.begin < firstPacked,
           [&] { getUnpackedMicrokernel().call(b, x); });
    };
    // A call takes either whole chunks, or a part of one.
    bool callsForEachRun = readsAInPlace && runs && !microkernel.hasGaps;
    Index step =
        microkernel.takesChunks
            ? chunks.length.onlyIf(chunks.isCompensated, blocking.depth)
            : chunks.length;
    forRange(b, depth.begin, depth.end.max(1), step, [&](Index begin) {
      Range part{begin, (begin + step).min(depth.end)};
      callsForEachRun ? forRuns(part, multiplyRun) : multiplyRun(part);
    });
  }

  Microkernel microkernel;
  bool isPrepacked;
  bool isEncoded;
  bool readsAInPlace;
  bool turnsA;
  Finisher finisher;
  int64_t stripsInBand;
  Fetches fetches;
  bool mayReadBInPlace;
  Chunks chunks;
  Blocking blocking;
  Index cStride;
  Index aStride;
  std::optional<Runs> runs;
  /// Where in `sums` those of unfinished chunks start.
  Index toPartial;
  Value outlastsBlock;
  Value sums;
  Value packedA;
  Value packedB;
  Value staging;
};

} // namespace

SmallVector<Microkernel> emitTiledKernel(const MatmulScope &matmul) {
  return TiledKernel(matmul).emit();
}

} // namespace tercet::cpu
