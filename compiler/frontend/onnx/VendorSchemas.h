// Schemas of the operators outside ONNX's own domains, which libonnx lacks.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_VENDORSCHEMAS_H
#define TERCET_COMPILER_FRONTEND_ONNX_VENDORSCHEMAS_H

#include "onnx/defs/schema.h"

namespace tercet::frontend {

/// Null for an operator that has none here.
const onnx::OpSchema *findVendorSchema(const onnx::NodeProto &node);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_VENDORSCHEMAS_H
