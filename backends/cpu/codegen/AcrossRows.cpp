#include "backends/cpu/codegen/AcrossRows.h"

using namespace mlir;

namespace tercet::cpu {

/// Whether a good part of a vector can run along the last loop of m.
static bool hasLongLines(MatmulScope &operands) {
  ArrayRef<unsigned> m = operands.matmul.m;
  return !m.empty() && operands.sizes[m.back()].getConstant().value_or(
                           INT64_MAX) > operands.lanes / 4;
}

/// Visits `rows` a vector at a time, each within a line of the last loop of m.
static void forVectors(
    MatmulScope &operands, const Point &origin, Range rows,
    function_ref<void(const LaneBuilder &, Point, Index firstRow)> body) {
  Builder &b = operands.b;
  unsigned inner = operands.matmul.m.back();
  Index length = operands.sizes[inner].max(1);
  forRange(
      b, rows.begin / length, rows.end.ceilDiv(length), 1, [&](Index line) {
        Index start = line * length, end = (start + length).min(rows.end);
        Point point = operands.at(origin, operands.matmul.m, start);
        forRange(b, start.max(rows.begin), end, operands.lanes, [&](Index row) {
          LaneBuilder lanes(b, operands.lanes,
                            LaneBuilder(b, operands.lanes)
                                .takeFirst((end - row).min(operands.lanes)));
          point[inner] = lanes.count(row - start);
          body(lanes, point, row);
        });
      });
}

bool readsAcrossRows(MatmulScope &operands) {
  const Matmul &matmul = operands.matmul;
  return hasLongLines(operands) &&
         !operands.getStride(matmul.a, matmul.k.back()).is(1) &&
         operands.getStride(matmul.a, matmul.m.back()).is(1);
}

void packAcrossRows(MatmulScope &operands, const Point &origin, Range rows,
                    Range run, const TensorView &to) {
  Builder &b = operands.b;
  const Matmul &matmul = operands.matmul;
  int64_t side = operands.lanes;
  LaneBuilder all(b, side);
  forRange(b, run.begin, run.end, side, [&](Index k) {
    forVectors(
        operands, operands.at(origin, matmul.k, k), rows,
        [&](const LaneBuilder &lanes, Point point, Index row) {
          Index first(b, point[matmul.k.back()].value);
          Values square;
          for (int64_t i = 0; i < side; ++i) {
            point[matmul.k.back()] = first + (run.end - k - 1).min(i);
            square.push_back(operands.evaluate(lanes, matmul.a.value, point));
          }
          Index place = row - rows.begin;
          for (Value vector : transpose(b, square))
            all.store(to,
                      all.getAddress(to, {std::exchange(place, place + 1),
                                          all.count(k - run.begin)}),
                      vector);
        });
  });
}

Finisher::Finisher(MatmulScope &operands) : operands(operands) {
  linalg::GenericOp last = operands.stage.getLast();
  AffineMap stored = last.getIndexingMapMatchingResult(last->getResult(0));
  if (hasLongLines(operands) && KernelScope::isVectorizable(last) &&
      findPosition(stored, operands.matmul.m.back()) + 1 ==
          stored.getNumResults())
    square.emplace(operands.task, operands.sum, operands.lanes);
}

void Finisher::finish(const Point &origin, Range rows, Range panels,
                      const TensorView &sums) {
  if (!square)
    return operands.finish(origin, rows, panels, sums);
  Builder &b = operands.b;
  int64_t side = operands.lanes;
  LaneBuilder all(b, side);
  Range along{panels.begin * operands.columns,
              (panels.end * operands.columns).min(operands.n)};
  forRange(b, along.begin, along.end, side, [&](Index column) {
    forVectors(
        operands, origin, rows,
        [&](const LaneBuilder &lanes, Point point, Index row) {
          square->writeColumns([&](Index i) {
            Index place = row - rows.begin + i;
            return all
                .load(sums, all.getAddress(
                                sums, {place, all.count(column - along.begin)}))
                .value;
          });
          forRange(b, 0, (along.end - column).min(side), 1, [&](Index i) {
            point[operands.matmul.n] = column + i;
            operands.finish(lanes, point, square->readRow(i));
          });
        });
  });
}

} // namespace tercet::cpu
