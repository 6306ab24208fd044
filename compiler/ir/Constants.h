#ifndef TERCET_COMPILER_IR_CONSTANTS_H
#define TERCET_COMPILER_IR_CONSTANTS_H

#include "compiler/ir/Parameters.h"
#include "compiler/ir/Threshold.h"

#include <cstring>

namespace tercet {

/// A constant of up to this many elements, such as one value for each channel,
/// is small enough to be folded element by element, and to be copied freely.
inline constexpr Threshold kMostSmallElements{"small constant", 1 << 14, 4};

/// The bytes that a constant tensor takes in a buffer.
uint64_t getStorageBytes(mlir::ElementsAttr constant);

/// The constant as a buffer holds it. That is the attribute's own memory where
/// the two agree.
Bytes getBufferContents(mlir::ElementsAttr constant);

/// A constant whose buffer holds `bytes`, which are copied.
mlir::ElementsAttr createConstant(mlir::ShapedType type,
                                  std::span<const char> bytes);

/// Likewise, but the bytes of a large one stay where they are if they have an
/// owner. `name` is for dumps.
mlir::ElementsAttr borrowConstant(mlir::ShapedType type, llvm::StringRef name,
                                  const Bytes &bytes);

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

/// Copies one element between two buffers. A nibble that is written must be 0.
template <int64_t Bits>
void copyElement(std::span<const char> from, int64_t source, std::span<char> to,
                 int64_t target) {
  if constexpr (Bits == 4)
    setNibble(to, target, getNibble(from, source));
  else
    std::memcpy(to.data() + target * (Bits / 8),
                from.data() + source * (Bits / 8), Bits / 8);
}

/// Calls `body` with an element's storage bits as its template argument, so
/// that a loop over elements moves each with one instruction.
template <int64_t Least = 4>
void withStorageBits(int64_t bits, auto body) {
  constexpr int64_t kWidest = 128;
  if (bits == Least)
    body.template operator()<Least>();
  else if constexpr (Least < kWidest)
    withStorageBits<2 * Least>(bits, body);
  else
    llvm::report_fatal_error("a constant's elements are too wide");
}

/// Whether the constant's elements are all there. A resource can be named in a
/// program without being given.
bool hasContents(mlir::ElementsAttr constant);

/// The same elements under another shape. Weights are not copied.
mlir::ElementsAttr reshapeConstant(mlir::ElementsAttr constant,
                                   mlir::ShapedType type);

/// For each point of `shape`, the element that `map` leads to; null if that is
/// ever outside the constant. Unless it is small, it is a lazy view.
mlir::ElementsAttr gatherConstant(mlir::ElementsAttr constant,
                                  mlir::AffineMap map,
                                  llvm::ArrayRef<int64_t> shape);

} // namespace tercet

#endif // TERCET_COMPILER_IR_CONSTANTS_H
