#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_ATTENTION_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_ATTENTION_H

#include "compiler/frontend/onnx/ops/Lowerings.h"

namespace tercet::frontend {

/// ONNX's Attention, by its function body.
void addAttention(LoweringTable &table);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_ATTENTION_H
