#ifndef TERCET_COMPILER_IR_RANGES_H
#define TERCET_COMPILER_IR_RANGES_H

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace tercet {

/// The ranges of integers as they are computed, wrapping included. Only the ops
/// that a size comes from are visited.
class Ranges {
public:
  mlir::ConstantIntRanges get(mlir::Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    auto op = value.getDefiningOp<mlir::InferIntRangeInterface>();
    if (op && llvm::all_of(op->getOperandTypes(),
                           llvm::IsaPred<mlir::IndexType, mlir::IntegerType>)) {
      llvm::SmallVector<mlir::IntegerValueRange> operands;
      for (mlir::Value operand : op->getOperands())
        operands.emplace_back(get(operand));
      op.inferResultRangesFromOptional(
          operands,
          [&](mlir::Value result, const mlir::IntegerValueRange &range) {
            if (!range.isUninitialized())
              known.try_emplace(result, range.getValue());
          });
    }
    return known
        .try_emplace(value, mlir::ConstantIntRanges::maxRange(
                                mlir::ConstantIntRanges::getStorageBitwidth(
                                    value.getType())))
        .first->second;
  }

  /// For a value that has not been asked about.
  void assume(mlir::Value value, const mlir::ConstantIntRanges &range) {
    known.try_emplace(value, range);
  }

private:
  llvm::DenseMap<mlir::Value, mlir::ConstantIntRanges> known;
};

} // namespace tercet

#endif // TERCET_COMPILER_IR_RANGES_H
