#include "backends/cpu/codegen/Square.h"

#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {

/// Swaps ever larger blocks across the diagonal.
Values transpose(Builder &b, Values square) {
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

bool Square::holds(Type element) {
  return element.isIntOrFloat() && element.getIntOrFloatBitWidth() % 8 == 0;
}

/// Elements pass as integers, which nothing converts.
Square::Square(Task &task, Type element, int64_t side)
    : b(task.b), element(element), side(side),
      memref(task.allocateScratch(
          b.getIntegerType(element.getIntOrFloatBitWidth()),
          Index(b, side * side))) {}

Value Square::readRow(Index row) {
  auto type = VectorType::get(side, getElementTypeOrSelf(memref));
  return Bits(b, b.create<vector::LoadOp>(type, memref, Value(row * side)))
      .as(element);
}

void Square::writeRow(Index row, Value vector) {
  b.create<vector::StoreOp>(Bits(b, vector), memref, Value(row * side));
}

void Square::writeColumns(function_ref<Value(Index)> getColumn) {
  Values columns;
  for (int64_t column = 0; column < side; ++column)
    columns.push_back(Bits(b, getColumn(Index(b, column))));
  Index row(b, 0);
  for (Value vector : transpose(b, columns))
    writeRow(std::exchange(row, row + 1), vector);
}

} // namespace tercet::cpu
