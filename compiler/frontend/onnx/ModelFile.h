#ifndef TERCET_COMPILER_FRONTEND_ONNX_MODELFILE_H
#define TERCET_COMPILER_FRONTEND_ONNX_MODELFILE_H

#include "mlir/IR/MLIRContext.h"
#include "llvm/ADT/StringRef.h"

#include "onnx/onnx_pb.h"

#include <memory>

namespace tercet::frontend {

/// Parses and surveys a model, and sorts its nodes. Emits an error and returns
/// null on failure. `exposesValues` is as in `ImportOptions`.
std::shared_ptr<const onnx::ModelProto>
readModel(llvm::StringRef path, mlir::MLIRContext &context, bool exposesValues);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_MODELFILE_H
