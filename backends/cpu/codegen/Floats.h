// Small steps of arithmetic that several kernels take.

#ifndef TERCET_BACKENDS_CPU_CODEGEN_FLOATS_H
#define TERCET_BACKENDS_CPU_CODEGEN_FLOATS_H

#include "compiler/ir/Index.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace tercet::cpu {

inline mlir::Value makeFloat(Builder &b, float value) {
  return b.create<mlir::arith::ConstantOp>(b.getF32FloatAttr(value));
}

inline mlir::Value makeZeros(Builder &b, int64_t count, mlir::Type element) {
  return b.create<mlir::arith::ConstantOp>(
      b.getZeroAttr(mlir::VectorType::get(count, element)));
}

/// One instruction, which gives `y` if either is NaN.
inline mlir::Value takeGreater(Builder &b, mlir::Value x, mlir::Value y) {
  return b.create<mlir::arith::SelectOp>(
      b.create<mlir::arith::CmpFOp>(mlir::arith::CmpFPredicate::OGT, x, y), x,
      y);
}

/// The sum of the lanes, in some fixed order.
inline mlir::Value addLanes(Builder &b, mlir::Value vector) {
  return b.create<mlir::vector::ReductionOp>(
      mlir::vector::CombiningKind::ADD, vector,
      mlir::arith::FastMathFlags::reassoc);
}

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_FLOATS_H
