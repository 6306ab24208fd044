#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_POWEROFTWO_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_POWEROFTWO_H

#include "compiler/frontend/builder/Builder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tercet::frontend {

/// `bound` is from 1 to 2^62.
inline Expr roundUpToPowerOfTwo(Builder &builder, const Expr &bound) {
  if (std::optional<int64_t> known = bound.getInt64())
    return static_cast<int64_t>(llvm::PowerOf2Ceil(*known));
  Scalar below = builder.materializeScalar(bound - 1, builder.ir.getI64Type());
  Scalar bits = below.like(64) - below.apply<mlir::math::CountLeadingZerosOp>();
  return builder.sizes.define(
      bits.like(1)
          .apply<mlir::arith::ShLIOp>(bits)
          .to(builder.ir.getIndexType())
          .getValue(),
      {symbolic::Integer(1), symbolic::Integer(INT64_MAX)});
}

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_POWEROFTWO_H
