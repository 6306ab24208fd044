// for each unit of this task            a block of strips by a block of panels
//   for each block of depth
//     pack B, unless it is a weight     stays in L2
//     for each strip
//       multiply into scratch           A is read where it lies
//       after the last block of depth, run the epilogue from scratch
//
// A strip takes one offset for each row of A, so the windows of a convolution
// are never copied.

#include "backends/cpu/codegen/TiledKernel.h"

#include "backends/cpu/codegen/Blocking.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

using Factor = Contraction::Factor;
using Point = SmallVector<Lanes>;

struct Range {
  Index getSize() const { return end - begin; }

  Index begin;
  Index end;
};

class TiledKernel {
public:
  TiledKernel(Task &task, const Matmul &matmul, const Target &target)
      : task(task), b(task.b), scope(task.scope), matmul(matmul),
        stage(matmul.stage), sizes(scope.getLoopSizes(stage.root)),
        m(count(matmul.m)), n(sizes[matmul.n]), k(count(matmul.k)),
        strip(chooseStrip(target)), columns(strip.getColumns()),
        readsAInPlace(matmul.a.casts.empty() &&
                      getStride(matmul.a, matmul.k.back()).is(1)),
        mayReadBInPlace(!matmul.isPrepacked && matmul.b.casts.empty() &&
                        matmul.k.size() == 1 &&
                        getStride(matmul.b, matmul.n).is(1) &&
                        m.getConstant().value_or(0) <= Strip::kRows),
        blocking(Blocking::choose(
            task,
            {count(matmul.batch), m, n, k, matmul.isPrepacked, mayReadBInPlace},
            strip)),
        // The extra vector keeps rows from falling into the same cache sets.
        cStride(blocking.panels.getLargest() * columns + strip.lanes) {}

  SmallVector<Strip> emit() {
    Index keptStrips = Index(b, 1).onlyIf(blocking.depthBlocks.equals(1),
                                          blocking.strips.getLargest());
    sums = task.allocateScratch(strip.element,
                                keptStrips * Strip::kRows * cStride);
    if (!matmul.isPrepacked)
      packedB =
          task.allocateScratch(strip.element, blocking.panels.getLargest() *
                                                  blocking.depth * columns);
    if (!readsAInPlace)
      packedA =
          task.allocateScratch(strip.element, blocking.depth * Strip::kRows);

    Index perMatrix = blocking.strips.blocks * blocking.panels.blocks;
    auto [begin, end] =
        task.share(count(matmul.batch) * perMatrix, blocking.tasks);
    forRange(b, begin, end, 1,
             [&](Index unit) { emitUnit(unit / perMatrix, unit % perMatrix); });
    if (mayReadBInPlace)
      return {strip, getUnpackedStrip()};
    return {strip};
  }

private:
  SmallVector<Index> pick(ArrayRef<unsigned> loops) {
    return llvm::map_to_vector(loops,
                               [&](unsigned loop) { return sizes[loop]; });
  }
  Index count(ArrayRef<unsigned> loops) { return product(b, pick(loops)); }

  /// Sets `loops` to their point number `flat`.
  Point at(Point point, ArrayRef<unsigned> loops, Index flat) {
    SmallVector<Index> divisors = llvm::map_to_vector(
        pick(loops), [](Index size) { return size.max(1); });
    for (auto [loop, index] : llvm::zip(loops, delinearize(flat, divisors)))
      point[loop] = index;
    return point;
  }

  Strip chooseStrip(const Target &target) {
    Type element = getElementTypeOrSelf(stage.root.getResult(0));
    int64_t lanes = target.vectorBytes * 8 / getStorageBits(element);
    int64_t vectors = target.vectorRegisters / 8;
    while (vectors > 1 &&
           n.getConstant().value_or(INT64_MAX) <= vectors / 2 * lanes)
      vectors /= 2;
    return {element, lanes, vectors, /*isPacked=*/true};
  }
  Strip getUnpackedStrip() {
    return {strip.element, strip.lanes, strip.vectors, /*isPacked=*/false};
  }

  const TensorView &getView(const Factor &factor) {
    return scope.getView(factor.operand->get());
  }

  Index getStride(const Factor &factor, unsigned loop) {
    Index stride(b, 0);
    for (auto [expr, step] : llvm::zip(getIndexingMap(factor).getResults(),
                                       getView(factor).strides))
      if (auto coefficients = getCoefficients(expr, sizes.size()))
        stride = stride + step * (*coefficients)[loop];
    return stride;
  }

  Index getOffset(const Factor &factor, ArrayRef<Lanes> point) {
    return {b, LaneBuilder(b, 1)
                   .getAddress(getView(factor), getIndexingMap(factor), point)
                   .value};
  }

  Lanes read(const LaneBuilder &lanes, const Factor &factor,
             ArrayRef<Lanes> point) {
    Lanes element = scope.read(lanes, *factor.operand, point);
    for (Operation *cast : factor.casts)
      element = lanes.apply(cast, element)[0];
    return element;
  }

  /// How many consecutive values of k are evenly spaced in `factor`: in a
  /// convolution, one row of the window.
  Index getRunLength(const Factor &factor) {
    Index run = sizes[matmul.k.back()];
    for (unsigned loop : llvm::reverse(ArrayRef(matmul.k).drop_back())) {
      std::optional<int64_t> stride = getStride(factor, loop).getConstant();
      if (!stride || !(run * getStride(factor, matmul.k.back())).is(*stride))
        break;
      run = run * sizes[loop];
    }
    return run;
  }

  /// Cuts `depth` where runs end. An empty range still makes one piece.
  void forRuns(Range depth, Index run, function_ref<void(Range)> body) {
    if (matmul.k.size() == 1 ||
        (k.getConstant() && run.getConstant() == k.getConstant()))
      return body(depth);
    run = run.max(1);
    Index first = depth.begin / run;
    forRange(b, first, depth.end.ceilDiv(run).max(first + 1), 1, [&](Index i) {
      body({(i * run).max(depth.begin), (i * run + run).min(depth.end)});
    });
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
    Point origin = at(Point(sizes.size(), Index(b, 0)), matmul.batch, matrix);

    // Only whole panels can be read in place.
    Index firstPacked = (n / columns)
                            .min(panels.end)
                            .max(panels.begin)
                            .onlyIf(blocking.readsInPlace, panels.begin);
    forRange(b, 0, blocking.depthBlocks, 1, [&](Index block) {
      Range depth{block * blocking.depth,
                  ((block + 1) * blocking.depth).min(k)};
      if (!matmul.isPrepacked)
        packB(origin, {firstPacked, panels.end}, depth);
      forRange(b, strips.begin, strips.end, 1, [&](Index current) {
        Range rows{current * Strip::kRows,
                   ((current + 1) * Strip::kRows).min(m)};
        Index turn = current - strips.begin;
        Index place = Index(b, 0).onlyIf(blocking.depthBlocks.equals(1),
                                         turn * Strip::kRows * cStride);
        multiply(origin, rows, panels, firstPacked, depth, place, turn);
        when(b, (block + 1).equals(blocking.depthBlocks),
             [&] { finish(origin, rows, panels, place); });
      });
    });
  }

  void packB(const Point &origin, Range panels, Range depth) {
    auto store = [&](Value vector, Index panel, Index row, Index column) {
      Index place =
          ((panel - panels.begin) * blocking.depth + row - depth.begin) *
          columns;
      b.create<vector::StoreOp>(vector, packedB, Value(place + column));
    };
    Range along{panels.begin * columns, (panels.end * columns).min(n)};
    auto packRows = [&](Range rows) {
      forRange(b, rows.begin, rows.end, 1, [&](Index row) {
        Point point = at(origin, matmul.k, row);
        VectorLoop{along.begin, along.end, n, columns, 1}.emit(
            b, [&](const LaneBuilder &lanes, Lanes column) {
              point[matmul.n] = column;
              store(lanes.widen(read(lanes, matmul.b, point)),
                    Index(b, column.value) / columns, row, Index(b, 0));
            });
      });
    };
    if (matmul.k.size() > 1 || !getStride(matmul.b, matmul.k[0]).is(1))
      return when(b, along.begin < along.end, [&] { packRows(depth); });

    // B runs along k, so squares of it are transposed in registers. Columns
    // past the end repeat the last one; their sums are not used.
    int64_t side = strip.lanes;
    Index squaresEnd = depth.end - depth.getSize() % side;
    forRange(b, along.begin, along.end, columns, [&](Index first) {
      forRange(b, 0, columns, side, [&](Index part) {
        forRange(b, depth.begin, squaresEnd, side, [&](Index row) {
          LaneBuilder lanes(b, side);
          Point point = origin;
          point[matmul.k[0]] = lanes.count(row);
          Values square;
          for (int64_t i = 0; i < side; ++i) {
            point[matmul.n] = (first + part + i).min(n - 1);
            square.push_back(read(lanes, matmul.b, point).value);
          }
          for (auto [i, vector] : llvm::enumerate(transpose(square)))
            store(vector, first / columns, row + static_cast<int64_t>(i), part);
        });
      });
    });
    packRows({squaresEnd, depth.end});
  }

  /// Swaps ever larger blocks across the diagonal.
  Values transpose(Values square) {
    auto side = static_cast<int64_t>(square.size());
    for (int64_t block = 1; block < side; block *= 2) {
      SmallVector<int64_t> upper;
      SmallVector<int64_t> lower;
      for (int64_t lane = 0; lane < side; ++lane) {
        upper.push_back(lane & block ? side + lane - block : lane);
        lower.push_back(upper.back() + block);
      }
      for (int64_t row = 0; row < side; ++row)
        if (!(row & block)) {
          Value x = square[row];
          Value y = square[row + block];
          square[row] = b.create<vector::ShuffleOp>(x, y, upper);
          square[row + block] = b.create<vector::ShuffleOp>(x, y, lower);
        }
    }
    return square;
  }

  /// Copies one run of A's rows, for an A that is converted or does not run
  /// along k.
  void packA(const Point &origin, Range rows, Range run) {
    TensorView packed = TensorView::getDense(b, packedA, strip.element,
                                             {rows.getSize(), blocking.depth});
    Point start = at(origin, matmul.k, run.begin);
    unsigned inner = matmul.k.back();
    forRange(b, rows.begin, rows.end, 1, [&](Index row) {
      Point point = at(start, matmul.m, row);
      VectorLoop{Index(b, 0), run.getSize(), run.getSize(), strip.lanes, 1}
          .emit(b, [&](const LaneBuilder &lanes, Lanes i) {
            point[inner] = lanes.count(Index(b, start[inner].value) + i.value);
            lanes.store(packed, lanes.getAddress(packed, {row - rows.begin, i}),
                        read(lanes, matmul.a, point));
          });
    });
  }

  /// Where in a weight the panel's row `row` is.
  Index placeInWeight(const Point &origin, Index panel, Index row) {
    Index matrix(b, 0);
    for (unsigned loop : matmul.batch)
      if (getIndexingMap(matmul.b).isFunctionOfDim(loop))
        matrix = matrix * sizes[loop] + origin[loop].value;
    return ((matrix * blocking.panels.count + panel) * k + row) * columns;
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

    forRuns(depth, getRunLength(matmul.a), [&](Range run) {
      Index shift(b, 0);
      if (readsAInPlace)
        shift = getOffset(matmul.a, at(origin, matmul.k, run.begin)) -
                getOffset(matmul.a, origin);
      else
        packA(origin, rows, run);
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
      if (matmul.isPrepacked) {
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
      when(b, firstPacked < panels.end, [&] { strip.call(b, x); });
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

  void finish(const Point &origin, Range rows, Range panels, Index place) {
    OpOperand &init = *stage.root.getDpsInitOperand(0);
    Value fill = getFillValue(init.get());
    bool startsAtZero = fill && (matchPattern(fill, m_AnyZeroFloat()) ||
                                 matchPattern(fill, m_Zero()));
    Operation *add =
        stage.root.getBody()->getTerminator()->getOperand(0).getDefiningOp();
    bool inVectors =
        !stage.epilogue || KernelScope::isVectorizable(stage.epilogue);
    Range along{panels.begin * columns, (panels.end * columns).min(n)};
    VectorLoop loop{along.begin, along.end, n, inVectors ? strip.lanes : 1,
                    inVectors ? std::min<int64_t>(strip.vectors, 2) : 1};

    forRange(b, rows.begin, rows.end, 1, [&](Index row) {
      Point point = at(origin, matmul.m, row);
      TensorView view = TensorView::getDense(b, sums, strip.element, n);
      view.offset = place + (row - rows.begin) * cStride - along.begin;
      loop.emit(b, [&](const LaneBuilder &lanes, Lanes column) {
        point[matmul.n] = column;
        // Scratch holds whole panels, so this load needs no mask.
        Lanes sum = LaneBuilder(b, lanes.width)
                        .load(view, lanes.getAddress(view, column));
        if (!startsAtZero)
          sum = lanes.apply(add, {scope.read(lanes, init, point), sum})[0];
        stage.finish(scope, lanes, point, sum);
      });
    });
  }

  Task &task;
  Builder &b;
  KernelScope &scope;
  const Matmul &matmul;
  Stage stage;
  SmallVector<Index> sizes;
  Index m;
  Index n;
  Index k;
  Strip strip;
  int64_t columns;
  bool readsAInPlace;
  bool mayReadBInPlace;
  Blocking blocking;
  Index cStride;
  Value sums;
  Value packedA;
  Value packedB;
};

} // namespace

SmallVector<Strip> emitTiledKernel(Task &task, const Matmul &matmul,
                                   const Target &target) {
  return TiledKernel(task, matmul, target).emit();
}

} // namespace tercet::cpu
