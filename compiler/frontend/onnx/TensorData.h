#ifndef TERCET_COMPILER_FRONTEND_ONNX_TENSORDATA_H
#define TERCET_COMPILER_FRONTEND_ONNX_TENSORDATA_H

#include "compiler/frontend/builder/Tensor.h"

#include "onnx/onnx_pb.h"

namespace tercet::frontend {

/// Makes a constant of `proto`. Large ones become resource blobs: external
/// data, which is found in `directory`, is mapped, and raw data is shared with
/// `owner`, which must own `proto` or be null.
mlir::FailureOr<Tensor> readTensor(mlir::Location location,
                                   const onnx::TensorProto &proto,
                                   llvm::StringRef directory,
                                   std::shared_ptr<const void> owner);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_TENSORDATA_H
