#ifndef TERCET_COMPILER_IR_CONSTANTS_H
#define TERCET_COMPILER_IR_CONSTANTS_H

#include "mlir/IR/BuiltinAttributes.h"

#include <span>

namespace tercet {

/// The bytes that a constant tensor takes in a buffer.
uint64_t getStorageBytes(mlir::ElementsAttr constant);

/// The constant as a buffer holds it. That is the attribute's own memory where
/// the two agree, and `storage` otherwise.
std::span<const char> getBufferContents(mlir::ElementsAttr constant,
                                        std::vector<char> &storage);

/// Whether the constant's elements are all there. A resource can be named in a
/// program without being given.
bool hasContents(mlir::ElementsAttr constant);

/// The same elements under another shape. Weights are not copied.
mlir::ElementsAttr reshapeConstant(mlir::ElementsAttr constant,
                                   mlir::ShapedType type);

} // namespace tercet

#endif // TERCET_COMPILER_IR_CONSTANTS_H
