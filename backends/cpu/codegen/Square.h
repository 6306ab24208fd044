// Transposing in registers, which is many times faster than gathering.

#ifndef TERCET_BACKENDS_CPU_CODEGEN_SQUARE_H
#define TERCET_BACKENDS_CPU_CODEGEN_SQUARE_H

#include "backends/cpu/codegen/Task.h"

namespace tercet::cpu {

/// Takes as many vectors as each has lanes, a power of two.
Values transpose(Builder &b, Values square);

/// Scratch for a square of elements.
class Square {
public:
  static bool holds(mlir::Type element);

  /// Not for use inside a loop.
  Square(Task &task, mlir::Type element, int64_t side);

  mlir::Value readRow(Index row);
  void writeRow(Index row, mlir::Value vector);
  void writeColumns(llvm::function_ref<mlir::Value(Index column)> getColumn);

private:
  Builder &b;
  mlir::Type element;
  int64_t side;
  mlir::Value memref;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_SQUARE_H
