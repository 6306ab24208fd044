#ifndef TERCET_CLI_TENSOR_FILE_TYPENAMES_H
#define TERCET_CLI_TENSOR_FILE_TYPENAMES_H

#include "runtime/tensor/ElementType.h"

#include <iterator>

namespace tercet::cli {

/// What each file format calls an element type.
struct TypeNames {
  std::string_view tercet;
  /// Without the byte order. Empty if NumPy lacks the type.
  std::string_view numpy;
  std::string_view safetensors;
  std::string_view onnx;
};

inline constexpr TypeNames kTypeNames[] = {
    {"bool", "b1", "BOOL", "BOOL"},   {"i8", "i1", "I8", "INT8"},
    {"i16", "i2", "I16", "INT16"},    {"i32", "i4", "I32", "INT32"},
    {"i64", "i8", "I64", "INT64"},    {"u8", "u1", "U8", "UINT8"},
    {"u16", "u2", "U16", "UINT16"},   {"u32", "u4", "U32", "UINT32"},
    {"u64", "u8", "U64", "UINT64"},   {"f16", "f2", "F16", "FLOAT16"},
    {"bf16", "", "BF16", "BFLOAT16"}, {"f32", "f4", "F32", "FLOAT"},
    {"f64", "f8", "F64", "DOUBLE"}};
static_assert(std::size(kTypeNames) == std::size(kElementTypes));

/// Null if `format` has no such type, or Tercet has not.
constexpr const ElementType *findTypeNamed(std::string_view TypeNames::*format,
                                           std::string_view name) {
  for (const TypeNames &names : kTypeNames)
    if (!name.empty() && names.*format == name)
      return findElementType(names.tercet);
  return nullptr;
}

/// The two tables have the same order.
constexpr const TypeNames &getNames(const ElementType &type) {
  return kTypeNames[&type - kElementTypes];
}

} // namespace tercet::cli

#endif // TERCET_CLI_TENSOR_FILE_TYPENAMES_H
