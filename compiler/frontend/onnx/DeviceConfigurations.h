// ONNX's `configuration` and `device_configurations`.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_DEVICECONFIGURATIONS_H
#define TERCET_COMPILER_FRONTEND_ONNX_DEVICECONFIGURATIONS_H

#include "compiler/frontend/onnx/ops/Node.h"

#include <onnx/onnx_pb.h>

namespace tercet::frontend {

/// The name of the first configuration for this many devices, or else of the
/// first of all.
std::string chooseConfiguration(const onnx::ModelProto &model, int devices);

/// Pins or shards the ops that a node became, as its entry for `configuration`
/// says, if it has one.
mlir::LogicalResult placeNode(Builder &builder, const onnx::ModelProto &model,
                              llvm::StringRef configuration,
                              const onnx::NodeProto &proto, const Node &node,
                              llvm::ArrayRef<mlir::Operation *> ops);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_DEVICECONFIGURATIONS_H
