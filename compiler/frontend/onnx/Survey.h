#ifndef TERCET_COMPILER_FRONTEND_ONNX_SURVEY_H
#define TERCET_COMPILER_FRONTEND_ONNX_SURVEY_H

#include "mlir/IR/MLIRContext.h"

#include "onnx/onnx_pb.h"

namespace tercet::frontend {

/// Checks what can be checked without shapes, before anything recurses over
/// the model: opsets, limits on nesting and size, and nodes against their
/// schemas. Reports all the unsupported operators together.
llvm::LogicalResult survey(const onnx::ModelProto &model,
                           mlir::MLIRContext &context);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_SURVEY_H
