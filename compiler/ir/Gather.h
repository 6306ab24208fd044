#ifndef TERCET_COMPILER_IR_GATHER_H
#define TERCET_COMPILER_IR_GATHER_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/BuiltinTypes.h"

#include <span>

namespace tercet {

/// The value of `expr` at a point of its dimensions.
int64_t evaluate(mlir::AffineExpr expr, llvm::ArrayRef<int64_t> point);

/// Moves a tensor's elements: each point of `shape` takes the element of the
/// source that `map` leads to.
class Gather {
public:
  Gather(mlir::ShapedType source, mlir::AffineMap map,
         llvm::ArrayRef<int64_t> shape);

  bool staysWithinSource() const;
  /// Takes and gives buffers, and uses the context's threads.
  std::vector<char> run(std::span<const char> from) const;

private:
  int64_t countRows() const;
  /// Gives the row's share of a position, and leaves `point` at its start.
  int64_t moveToRow(int64_t row, llvm::MutableArrayRef<int64_t> point) const;
  int64_t sumMixed(llvm::ArrayRef<int64_t> point) const;
  template <int64_t Bits>
  void copyRows(int64_t first, std::span<const char> from,
                std::span<char> to) const;

  mlir::ShapedType source;
  /// Of at least one dimension. A row is a point of all but the last.
  llvm::SmallVector<int64_t> shape;
  /// A position in the source is a sum of terms. Those that depend on one index
  /// are looked up in that dimension's table, and the rest evaluated.
  llvm::SmallVector<std::vector<int64_t>> tables;
  llvm::SmallVector<mlir::AffineExpr> mixed;
};

} // namespace tercet

#endif // TERCET_COMPILER_IR_GATHER_H
