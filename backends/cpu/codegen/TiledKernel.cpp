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
#include "backends/cpu/codegen/RowBlocks.h"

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
            {.batch = matmul.groups ? m.ceilDiv(chooseHeight().max(1))
                                    : count(matmul.batch),
             .m = chooseHeight(),
             .n = n,
             .k = k,
             .hasFewRows = hasFewRows(),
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
    Index partialStrips =
        keptStrips.onlyIf(either(b, outlastsBlock, decodesInRegisters()), 1);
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

    matmul.groups ? emitGroups() : emitMatrices();
    if (mayReadBInPlace)
      return {microkernel, getUnpackedMicrokernel()};
    if (mayStream())
      return {microkernel, getStreamingMicrokernel()};
    return {microkernel};
  }

private:
  /// The rows that are blocked as one matrix's. Groups vary about their mean.
  Index chooseHeight() { return matmul.groups ? (meanRows * 2).min(m) : m; }

  /// With one strip, nothing of B is used twice. Decoding in registers rounds
  /// otherwise than the strips do.
  Value hasFewRows() {
    return meanRows <=
           std::max(Microkernel::kRows, isEncoded ? matmul.invariantRows : 0);
  }

  Value decodesInRegisters() {
    return both(b, blocking.streamsWeight, flag(b, isEncoded));
  }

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
           meanRows.getConstant().value_or(0) <= kMostStreamedRows;
  }

  Microkernel getStreamingMicrokernel() const {
    Microkernel streaming = microkernel;
    streaming.isStreaming = true;
    return streaming;
  }

  Range getPanels(Index block) const {
    return {blocking.panels.getStart(block),
            blocking.panels.getStart(block + 1)};
  }

  void emitMatrices() {
    const Cut &strips = blocking.strips, &panels = blocking.panels;
    Index perMatrix = strips.blocks * panels.blocks;
    auto [begin, end] =
        task.share(count(matmul.batch) * perMatrix, blocking.tasks);
    forRange(b, begin, end, 1, [&](Index number) {
      Index unit = number % perMatrix;
      Index down = (unit / panels.blocks)
                       .onlyIf(blocking.isRowMajor, unit % strips.blocks);
      Index across = (unit % panels.blocks)
                         .onlyIf(blocking.isRowMajor, unit / strips.blocks);
      emitUnit(getOrigin(number / perMatrix),
               {strips.getStart(down) * Microkernel::kRows,
                (strips.getStart(down + 1) * Microkernel::kRows).min(m)},
               getPanels(across));
    });
  }

  void emitGroups() {
    RowBlocks blocks(*this,
                     blocking.strips.getLargest().max(1) * Microkernel::kRows,
                     blocking.panels.blocks, blocking.tasks);
    blocks.forEach([&](const Point &origin, Range rows, Range parts) {
      forRange(b, parts.begin, parts.end, 1,
               [&](Index part) { emitUnit(origin, rows, getPanels(part)); });
    });
  }

  void emitUnit(const Point &origin, Range rows, Range panels) {
    Index strips = rows.getSize().ceilDiv(Microkernel::kRows);
    // Only whole panels can be read in place.
    Index firstPacked = (n / columns)
                            .min(panels.end)
                            .max(panels.begin)
                            .onlyIf(blocking.readsInPlace, panels.begin);
    Value inRegisters = decodesInRegisters();
    Value usesStrips = negate(b, inRegisters);
    forRange(b, 0, blocking.depthBlocks, 1, [&](Index block) {
      Range depth{block * blocking.depth,
                  ((block + 1) * blocking.depth).min(k)};
      if (!isPrepacked)
        when(b, usesStrips,
             [&] { packB(origin, {firstPacked, panels.end}, depth); });
      auto getRows = [&](Index begin, Index end) {
        return Range{rows.begin + begin * Microkernel::kRows,
                     (rows.begin + end * Microkernel::kRows).min(rows.end)};
      };
      forRange(b, 0, strips, stripsInBand, [&](Index turn) {
        Index count =
            stripsInBand == 1 ? Index(b, 1) : (strips - turn).min(stripsInBand);
        Range band = getRows(turn, turn + count);
        Index place = Index(b, 0).onlyIf(blocking.depthBlocks.equals(1),
                                         turn * Microkernel::kRows * cStride);
        when(b, readsAInPlace ? inRegisters : flag(b, true),
             [&] { packA(origin, band, depth); });
        when(b, inRegisters,
             [&] { multiplyInRegisters(origin, band, panels); });
        when(b, usesStrips, [&] {
          forRange(b, 0, count, 1, [&](Index i) {
            multiply(origin, getRows(turn + i, turn + i + 1), panels,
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

  void multiplyInRegisters(const Point &origin, Range band, Range panels) {
    TensorView a = getPackedA();
    a.sizes[0] = m.is(1) ? m : band.getSize();
    multiplyByPanels(*this, origin, panels, a, getSums(Index(b, 0)),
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
                 meanRows <= kMostStreamedRows);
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
