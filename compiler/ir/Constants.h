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

/// A constant whose buffer holds `bytes`, which are copied.
mlir::ElementsAttr createConstant(mlir::ShapedType type,
                                  std::span<const char> bytes);

/// The constant in the form whose elements MLIR can read. A resource must never
/// be read as MLIR's own, which takes a byte for each 4-bit element.
mlir::DenseElementsAttr toDense(mlir::ElementsAttr constant);
/// Likewise, from the bytes of a buffer.
mlir::DenseElementsAttr readDense(mlir::ShapedType type,
                                  llvm::ArrayRef<char> bytes);

inline uint8_t getNibble(std::span<const char> bytes, size_t position) {
  return (static_cast<uint8_t>(bytes[position / 2]) >> (position % 2 * 4)) & 15;
}

/// Sets a nibble that is still 0 to the low bits of `value`.
inline void setNibble(std::span<char> bytes, size_t position, uint8_t value) {
  bytes[position / 2] = static_cast<char>(bytes[position / 2] |
                                          (value & 15) << (position % 2 * 4));
}

/// Whether the constant's elements are all there. A resource can be named in a
/// program without being given.
bool hasContents(mlir::ElementsAttr constant);

/// The same elements under another shape. Weights are not copied.
mlir::ElementsAttr reshapeConstant(mlir::ElementsAttr constant,
                                   mlir::ShapedType type);

/// For each point of `shape`, the element that `map` leads to; null if that is
/// ever outside the constant. Moves bytes, and so suits a weight of any size.
mlir::ElementsAttr gatherConstant(mlir::ElementsAttr constant,
                                  mlir::AffineMap map,
                                  llvm::ArrayRef<int64_t> shape);

} // namespace tercet

#endif // TERCET_COMPILER_IR_CONSTANTS_H
