#ifndef TERCET_FORMATS_TYPENAMES_H
#define TERCET_FORMATS_TYPENAMES_H

#include "runtime/tensor/ElementType.h"

#include <iterator>

namespace tercet::formats {

/// What each file format calls an element type: nothing, if it lacks the type.
struct TypeNames {
  std::string_view tercet;
  /// Without the byte order.
  std::string_view numpy;
  std::string_view safetensors;
  std::string_view onnx;
};

inline constexpr TypeNames kTypeNames[] = {
    {"bool", "b1", "BOOL", "BOOL"},
    {"i8", "i1", "I8", "INT8"},
    {"i16", "i2", "I16", "INT16"},
    {"i32", "i4", "I32", "INT32"},
    {"i64", "i8", "I64", "INT64"},
    {"u8", "u1", "U8", "UINT8"},
    {"u16", "u2", "U16", "UINT16"},
    {"u32", "u4", "U32", "UINT32"},
    {"u64", "u8", "U64", "UINT64"},
    {"f16", "f2", "F16", "FLOAT16"},
    {"bf16", "", "BF16", "BFLOAT16"},
    {"f32", "f4", "F32", "FLOAT"},
    {"f64", "f8", "F64", "DOUBLE"},
    {"i4", "", "", "INT4"},
    {"u4", "", "", "UINT4"},
    {"f4E2M1FN", "", "F4", "FLOAT4E2M1"},
    {"f6E2M3FN", "", "F6_E2M3", ""},
    {"f6E3M2FN", "", "F6_E3M2", ""},
    {"f8E4M3FN", "", "F8_E4M3", "FLOAT8E4M3FN"},
    {"f8E5M2", "", "F8_E5M2", "FLOAT8E5M2"},
    {"f8E4M3FNUZ", "", "F8_E4M3FNUZ", "FLOAT8E4M3FNUZ"},
    {"f8E5M2FNUZ", "", "F8_E5M2FNUZ", "FLOAT8E5M2FNUZ"},
    {"f8E8M0FNU", "", "F8_E8M0", "FLOAT8E8M0"},
    {"i2", "", "", "INT2"},
    {"u2", "", "", "UINT2"}};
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

} // namespace tercet::formats

#endif // TERCET_FORMATS_TYPENAMES_H
