// ONNX's names for things, in types and in messages.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_NAMES_H
#define TERCET_COMPILER_FRONTEND_BUILDER_NAMES_H

#include "mlir/IR/Types.h"

#include <string>

namespace tercet::frontend {

/// The element type for a value of `TensorProto.DataType`. Emits an error that
/// names the type and `what` has it if it is not supported.
mlir::FailureOr<mlir::Type> getElementType(mlir::Location location,
                                           int64_t dataType,
                                           const llvm::Twine &what);

int getDataType(mlir::Type type);

/// As schemas spell it: "float", "int64".
llvm::StringRef getTypeName(mlir::Type type);

/// Escapes control characters, so that a model's text cannot forge a line of a
/// message or drive a terminal.
std::string escape(llvm::StringRef text);
inline std::string quote(llvm::StringRef text) {
  return '"' + escape(text) + '"';
}

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_NAMES_H
