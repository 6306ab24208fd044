#ifndef TERCET_COMPILER_FRONTEND_ONNX_NODEORDER_H
#define TERCET_COMPILER_FRONTEND_ONNX_NODEORDER_H

#include "onnx/onnx_pb.h"

namespace tercet::frontend {

/// Puts each node after those whose outputs it reads, in every graph and
/// function. ONNX asks for that order, but tools that edit models do not keep
/// it. Sorted nodes stay as they are, and those in a cycle come last.
void sortNodes(onnx::ModelProto &model);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_NODEORDER_H
