#include "backends/cpu/codegen/Panels.h"

#include "backends/cpu/codegen/Square.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {

void packPanels(MatmulScope &operands, const Point &origin, Range panels,
                Range depth, Value to, Index offset, Index panelSize,
                function_ref<void(const Point &)> beforeRun) {
  Builder &b = operands.b;
  const Matmul &matmul = operands.matmul;
  Index n = operands.n;
  int64_t columns = operands.columns;
  auto store = [&](Value vector, Index panel, Index row, Index column) {
    Index place = offset + (panel - panels.begin) * panelSize +
                  (row - depth.begin) * columns;
    b.create<vector::StoreOp>(vector, to, Value(place + column));
  };
  Range along{panels.begin * columns, (panels.end * columns).min(n)};
  auto packRows = [&](Range rows) {
    forRange(b, rows.begin, rows.end, 1, [&](Index row) {
      Point point = operands.at(origin, matmul.k, row);
      if (beforeRun && operands.getStride(matmul.b, matmul.n).is(1))
        beforeRun(point);
      VectorLoop{along.begin, along.end, n, columns, 1, /*isAligned=*/true}
          .emit(b, [&](const LaneBuilder &lanes, Lanes column) {
            point[matmul.n] = column;
            store(operands.evaluate(lanes, matmul.b.value, point),
                  Index(b, column.value) / columns, row, Index(b, 0));
          });
    });
  };
  int64_t side = operands.lanes;
  unsigned inner = matmul.k.back();
  // Only the blocks of a factor that is computed start at a whole square.
  bool isAligned = !matmul.b.isPlain();
  if (!operands.getStride(matmul.b, inner).is(1) ||
      (matmul.k.size() > 1 &&
       !(isAligned && operands.sizes[inner].isMultipleOf(side))))
    return when(b, along.begin < along.end, [&] { packRows(depth); });

  // B runs along k, so squares of it are transposed in registers. Columns
  // past the end repeat the last one; their sums are not used.
  Index squaresEnd = depth.end - depth.getSize() % side;
  forRange(b, along.begin, along.end, columns, [&](Index first) {
    forRange(b, 0, columns, side, [&](Index part) {
      if (beforeRun)
        forRange(b, 0, side, 1, [&](Index i) {
          beforeRun(operands.at(origin, matmul.n, first + part + i));
        });
      forRange(b, depth.begin, squaresEnd, side, [&](Index row) {
        LaneBuilder lanes(b, side);
        Point point = operands.at(origin, matmul.k, row);
        point[inner] = lanes.count(Index(b, point[inner].value), isAligned);
        Values square;
        for (int64_t i = 0; i < side; ++i) {
          point[matmul.n] = (first + part + i).min(n - 1);
          square.push_back(operands.evaluate(lanes, matmul.b.value, point));
        }
        for (auto [i, vector] : llvm::enumerate(transpose(b, square)))
          store(vector, first / columns, row + static_cast<int64_t>(i), part);
      });
    });
  });
  packRows({squaresEnd, depth.end});
}

} // namespace tercet::cpu
