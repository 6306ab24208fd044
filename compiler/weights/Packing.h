#ifndef TERCET_COMPILER_WEIGHTS_PACKING_H
#define TERCET_COMPILER_WEIGHTS_PACKING_H

#include "mlir/IR/ImplicitLocOpBuilder.h"

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>

namespace tercet {

/// A layout that a kernel wants a weight in.
struct Packing {
  /// Packings with the same description give the same bytes.
  std::string description;
  uint64_t bytes = 0;
  /// Parts write different bytes, and so may be packed at the same time.
  int64_t parts = 1;
  /// `packed` starts as zeros.
  std::function<void(std::span<const char> plain, std::span<char> packed,
                     int64_t part)>
      pack;
  /// Builds a read of the plain tensor's element at `indices`, from `packed`: a
  /// flat tensor of `packedType`. Not every packing has these.
  std::function<mlir::Value(mlir::ImplicitLocOpBuilder &, mlir::Value packed,
                            mlir::ValueRange indices)>
      read;
  mlir::Type packedType;
};

/// By the position of a kernel's argument that is marked `kWeightAttr`.
using Packings = std::map<unsigned, Packing>;

} // namespace tercet

#endif // TERCET_COMPILER_WEIGHTS_PACKING_H
