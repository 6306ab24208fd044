#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_MEMORY_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_MEMORY_H

#include "compiler/codegen/Bits.h"

namespace tercet::vulkan {

/// Where a memref is, and how to reach its words. An index is an `i32` that
/// counts elements. An access is to a power of two of bytes, from a multiple of
/// that.
struct Memory {
  enum class Kind : uint8_t { Buffer, Shared, Private };
  enum class Update : uint8_t { And, Or, Min, Add };

  /// Each word is an `i32`. Fewer than 4 bytes are the low bits of one.
  Values load(Builder &b, Bits index, int64_t bytes) const;
  void store(Builder &b, Bits index, int64_t bytes,
             mlir::ValueRange words) const;
  /// Atomically, on one element. Gives its old value.
  mlir::Value update(Builder &b, Bits index, Update update, Bits operand) const;

  /// To one word of shared or private memory.
  mlir::Value getWordPointer(Builder &b, Bits word) const;
  /// Makes the variable that holds so many elements, for a kind other than a
  /// buffer.
  void declare(Builder &b, int64_t count);

  Kind kind = Kind::Buffer;
  /// A buffer's address, or a pointer to a variable.
  mlir::Value base;
  /// In a variable, no element takes less than a word.
  int64_t elementBytes = 4;
  /// The variable is an array of vectors of four words.
  bool hasVectors = false;
  /// Threads may read what others have written.
  bool isCoherent = false;
  /// Parts of its words are written atomically, and so must be read that way.
  bool isContended = false;
  /// Whether the device can reach 1 and 2 bytes of a buffer.
  std::array<bool, 2> hasNarrowAccess = {};
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_MEMORY_H
