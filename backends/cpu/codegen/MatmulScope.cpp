#include "backends/cpu/codegen/MatmulScope.h"

#include "backends/cpu/codegen/WeightLayout.h"
#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {

MatmulScope::MatmulScope(Task &task, const Matmul &matmul, const Target &target)
    : task(task), b(task.b), scope(task.scope), matmul(matmul),
      stage(matmul.stage), sizes(scope.getLoopSizes(stage.root)),
      m(count(matmul.m)), n(sizes[matmul.n]), k(count(matmul.k)),
      meanRows(matmul.groups ? m.ceilDiv(sizes[matmul.groups->loop]) : m),
      sum(getElementTypeOrSelf(stage.root.getResult(0))),
      lanes(target.vectorBytes * 8 / getStorageBits(sum)),
      columns(matmul.columns) {}

Index MatmulScope::count(ArrayRef<unsigned> loops) {
  return product(b, llvm::map_to_vector(
                        loops, [&](unsigned loop) { return sizes[loop]; }));
}

Point MatmulScope::getOrigin(Index matrix) {
  return at(Point(sizes.size(), Index(b, 0)), matmul.batch, matrix);
}

Point MatmulScope::at(Point point, ArrayRef<unsigned> loops, Index flat) {
  SmallVector<Index> divisors = llvm::map_to_vector(
      loops, [&](unsigned loop) { return sizes[loop].max(1); });
  for (auto [loop, index] : llvm::zip(loops, delinearize(flat, divisors)))
    point[loop] = index;
  return point;
}

Index MatmulScope::getOffset(const Factor &factor, ArrayRef<Lanes> point) {
  return {b, LaneBuilder(b, 1)
                 .getAddress(getView(factor), factor.getIndexingMap(), point)
                 .value};
}

Index MatmulScope::getStride(const TensorView &view, AffineMap map,
                             unsigned loop) {
  Index stride(b, 0);
  for (auto [expr, step] : llvm::zip(map.getResults(), view.strides))
    if (auto coefficients = getCoefficients(expr, sizes.size()))
      stride = stride + step * (*coefficients)[loop];
  return stride;
}

Value MatmulScope::evaluate(const LaneBuilder &lanes, Value value,
                            ArrayRef<Lanes> point) {
  KernelScope::Arguments known;
  return lanes.widen(scope.evaluate(lanes, value, point, known));
}

std::optional<MatmulScope::Runs> MatmulScope::findRuns() {
  const Factor &a = matmul.a;
  unsigned inner = matmul.k.back();
  Index run = sizes[inner];
  ArrayRef<unsigned> outer = ArrayRef(matmul.k).drop_back();
  for (; !outer.empty(); outer = outer.drop_back()) {
    std::optional<int64_t> stride = getStride(a, outer.back()).getConstant();
    if (!stride || !(run * getStride(a, inner)).is(*stride) ||
        a.getBlockSize(inner) != 0 || a.getBlockSize(outer.back()) != 0)
      break;
    run = run * sizes[outer.back()];
  }
  if (outer.empty() ||
      (k.getConstant() && run.getConstant() == k.getConstant()))
    return std::nullopt;
  if (outer.size() > 1)
    return Runs{run, std::nullopt};
  return Runs{run, getStride(a, outer[0])};
}

void MatmulScope::forRuns(Range depth, function_ref<void(Range)> body) {
  std::optional<Runs> runs = findRuns();
  if (!runs)
    return body(depth);
  Index run = runs->length.max(1);
  Index first = depth.begin / run;
  forRange(b, first, depth.end.ceilDiv(run).max(first + 1), 1, [&](Index i) {
    body({(i * run).max(depth.begin), (i * run + run).min(depth.end)});
  });
}

void MatmulScope::copyRun(
    const Point &row, Range run, const TensorView &to, int64_t width,
    function_ref<Value(const LaneBuilder &, const Point &)> compute,
    bool hasRoom) {
  Point point = at(row, matmul.k, run.begin);
  Lanes &inner = point[matmul.k.back()];
  Index start(b, inner.value);
  VectorLoop{Index(b, 0), run.getSize(), run.getSize(), width, 1}.emit(
      b, [&](const LaneBuilder &lanes, Lanes i) {
        inner = lanes.count(start + i.value, matmul.k.size() == 1);
        LaneBuilder(b, lanes.width, hasRoom ? Value() : lanes.mask)
            .store(to, lanes.getAddress(to, i), compute(lanes, point));
      });
}

Index MatmulScope::countRowsBefore(const Point &origin, Index panel) {
  if (latePanel)
    return {b, 0};
  Index matrix(b, 0);
  for (unsigned loop : matmul.listMatrixLoops())
    matrix = matrix * sizes[loop] + origin[loop].value;
  Index piecesInMatrix = n.ceilDiv(matmul.paddedColumns) *
                         (matmul.paddedColumns / matmul.storedColumns);
  return (matrix * piecesInMatrix + panel * countPieces()) * countStoredRows();
}

Index MatmulScope::countStoredRows() const {
  return matmul.layout == Matmul::Layout::Panels ? k
                                                 : k.roundUp(Matmul::kMaxSpan);
}

Index MatmulScope::placeWords(Index row, Index column) {
  if (countPieces() > 1) {
    row = row + column / matmul.storedColumns * countStoredRows();
    column = column % matmul.storedColumns;
  }
  Type element = getView(matmul.b).element;
  int64_t unit = getStorageType(element).getIntOrFloatBitWidth();
  return row * (matmul.storedColumns * getStoredBits() / unit) +
         column * (getWordBits(element) / unit);
}

Value MatmulScope::loadWords(Index row, Index column, int64_t width,
                             int64_t word) {
  if (width > matmul.storedColumns) {
    Value low = loadWords(row, column, width / 2, word),
          high = loadWords(row, column + width / 2, width / 2, word);
    return b.create<vector::ShuffleOp>(low, high,
                                       llvm::to_vector(llvm::seq(width)));
  }
  Type stored = getStorageType(getView(matmul.b).element);
  int64_t wordBits = getWordBits(getView(matmul.b).element);
  return b.createOrFold<vector::BitCastOp>(
      VectorType::get(width, b.getIntegerType(wordBits)),
      b.create<vector::LoadOp>(
          VectorType::get(width * wordBits / stored.getIntOrFloatBitWidth(),
                          stored),
          getWords(),
          Value(placeWords(row, column) + word * matmul.storedColumns * 4)));
}

constexpr int64_t kLineBits = 512;

int64_t MatmulScope::countRowsInLine() {
  return llvm::divideCeilSigned(kLineBits,
                                matmul.storedColumns * getStoredBits());
}

/// Hardware stops at the end of each page. L2 has room for many more misses at
/// once than L1 does.
static void prefetch(Builder &b, const TensorView &view, Index place,
                     int64_t bytesAhead, int64_t bits) {
  int64_t unit = getStorageBits(getStorageType(view.element));
  for (int64_t bit = 0; bit < bits; bit += kLineBits)
    b.create<memref::PrefetchOp>(
        view.memref, Value(place + (bytesAhead * 8 + bit) / unit),
        /*isWrite=*/false, /*localityHint=*/2, /*isDataCache=*/true);
}

void MatmulScope::prefetchWords(Index row, int64_t rows, int64_t bytesAhead) {
  if (latePanel)
    return;
  const TensorView &view = getView(matmul.b);
  int64_t unit = getStorageType(view.element).getIntOrFloatBitWidth();
  int64_t rowBits = matmul.storedColumns * getStoredBits();
  for (int64_t piece = 0; piece < countPieces(); ++piece)
    prefetch(b, view, (row + countStoredRows() * piece) * (rowBits / unit),
             bytesAhead / countPieces(), rows * rowBits);
}

KernelScope::Arguments MatmulScope::readParameters(Point point, Index panel,
                                                   Index column,
                                                   int64_t width) {
  KernelScope::Arguments known;
  LaneBuilder all(b, width);
  // A part of the last panel may lie wholly past the end.
  Index first = (panel * columns + column).min((n - 1) / width * width);
  LaneBuilder valid(
      b, width,
      n.isMultipleOf(width) ? Value() : all.takeFirst((n - first).min(width)));
  for (OpOperand *parameter : matmul.b.parameters) {
    Lanes &element = known[stage.root.getMatchingBlockArgument(parameter)];
    if (!llvm::is_contained(matmul.packedParameters, parameter)) {
      point[matmul.n] = valid.count(first, /*isAligned=*/true);
      element = scope.read(valid, *parameter, point);
      continue;
    }
    AffineMap map = stage.root.getMatchingIndexingMap(parameter);
    int64_t along = findPosition(map, matmul.n);
    TensorView view = scope.getView(parameter->get());
    int64_t outer = findMatrixDimension(matmul, map);
    Index stride(b, matmul.paddedColumns);
    for (int64_t dim = map.getNumResults(); dim-- > 0;)
      if (dim != along && dim != outer)
        view.strides[dim] = std::exchange(stride, stride * view.sizes[dim]);
    view.strides[along] = Index(b, 1);
    if (outer >= 0)
      view.strides[outer] = stride * n.ceilDiv(matmul.paddedColumns);
    int64_t together = matmul.paddedColumns / columns;
    view.offset = panel / together * stride + panel % together * columns;
    point[matmul.n] = all.count(column);
    Lanes address = all.getAddress(view, map, point);
    element = all.load(view, address);
    if (int64_t bits = getStorageBits(view.element); bits >= 8)
      prefetch(b, view, Index(b, address.value), Microkernel::kBytesAhead / 4,
               width * bits);
  }
  return known;
}

Value MatmulScope::hasExtremeScale(const Point &origin, Index panel) {
  if (!mayHaveExtremeScale(matmul.b))
    return flag(b, false);
  LaneBuilder all(b, columns);
  auto search = [&](Index row, ValueRange before) {
    KernelScope::Arguments known =
        readParameters(at(origin, matmul.k, row), panel, Index(b, 0), columns);
    Value scales =
        all.widen(scope.evaluate(all, splitScale(matmul.b).scale, {}, known));
    return Values{either(b, before[0], all.any(isExtremeScale(b, scales)))};
  };
  return forRange(b, 0, k, matmul.getSpan(matmul.b), flag(b, false), search)[0];
}

bool MatmulScope::startsAtZero() const {
  Value fill = getFillValue(linalg::GenericOp(stage.root).getDpsInits()[0]);
  return fill &&
         (matchPattern(fill, m_PosZeroFloat()) || matchPattern(fill, m_Zero()));
}

void MatmulScope::finish(const Point &origin, Range rows, Range panels,
                         TensorView sums) {
  bool inVectors =
      !stage.epilogue || KernelScope::isVectorizable(stage.epilogue);
  Range along{panels.begin * columns, (panels.end * columns).min(n)};
  VectorLoop loop{along.begin,
                  along.end,
                  n,
                  inVectors ? lanes : 1,
                  inVectors ? std::min<int64_t>(columns / lanes, 2) : 1,
                  /*isAligned=*/true};

  sums.offset = sums.offset - along.begin;
  forRange(b, rows.begin, rows.end, 1, [&](Index row) {
    Point point = at(origin, matmul.m, row);
    loop.emit(b, [&](const LaneBuilder &lanes, Lanes column) {
      point[matmul.n] = column;
      // Scratch holds whole panels, so this load needs no mask.
      finish(lanes, point,
             LaneBuilder(b, lanes.width)
                 .load(sums, lanes.getAddress(sums, {row - rows.begin, column}))
                 .value);
    });
  });
}

void MatmulScope::finish(const LaneBuilder &lanes, const Point &point,
                         Value sums) {
  OpOperand &init = *stage.root.getDpsInitOperand(0);
  Operation *add =
      stage.root.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!startsAtZero()) {
    Value start = lanes.widen(scope.read(lanes, init, point));
    // Adding an empty sum would turn -0 into +0.
    sums = b.createOrFold<arith::SelectOp>(
        k.equals(0), start, lanes.apply(add, {start, sums})[0].value);
  }
  stage.finish(scope, lanes, point, Lanes(sums));
}

} // namespace tercet::cpu
