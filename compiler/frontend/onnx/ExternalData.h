#ifndef TERCET_COMPILER_FRONTEND_ONNX_EXTERNALDATA_H
#define TERCET_COMPILER_FRONTEND_ONNX_EXTERNALDATA_H

#include "mlir/IR/Location.h"

#include "onnx/onnx_pb.h"

namespace tercet::frontend {

/// Refuses a model with external data, used or not, that is not its own. Once
/// links are resolved, each file must lie under the folder of `modelPath`, or
/// under that of the file which `modelPath` resolves to. The second is how a
/// model hub's cache keeps them. Also notes each file as read, so that the
/// command does not write over it.
mlir::LogicalResult checkExternalData(mlir::Location location,
                                      const onnx::ModelProto &model,
                                      llvm::StringRef modelPath);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_EXTERNALDATA_H
