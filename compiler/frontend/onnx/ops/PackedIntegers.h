// Matrices whose elements ONNX Runtime packs into bytes, the low nibble first.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_PACKEDINTEGERS_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_PACKEDINTEGERS_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

/// Exporters give some inputs either their documented shape or a flat one.
mlir::FailureOr<Tensor> readMatrix(Builder &builder, const Tensor &tensor,
                                   const Expr &rows, const Expr &columns,
                                   llvm::StringRef what);

/// Takes unsigned integers of `bits` from rows that have room for `padded`.
mlir::FailureOr<Tensor> unpack(Builder &builder, const Tensor &packed,
                               unsigned bits, llvm::ArrayRef<Expr> shape,
                               const Expr &padded, llvm::StringRef what);

/// The usual zero point of an unsigned type, as a scalar.
Tensor makeMiddle(Builder &builder, mlir::Type type);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_PACKEDINTEGERS_H
