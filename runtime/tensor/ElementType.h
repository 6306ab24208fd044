#ifndef TERCET_RUNTIME_TENSOR_ELEMENTTYPE_H
#define TERCET_RUNTIME_TENSOR_ELEMENTTYPE_H

#include <cstdint>
#include <string_view>

namespace tercet {

/// Only `kElementTypes` has instances, so their addresses can be compared.
struct ElementType {
  /// As in artifacts and messages. A NUL follows it.
  std::string_view name;
  /// In a buffer. Elements of 4 bits are packed, low nibble first, and one of 2
  /// or 6 bits has a byte to itself.
  int64_t bits;

  /// What kernels need of an address.
  size_t getAlignment() const { return (bits + 7) / 8; }
};

/// In the order of the C API's TercetElementType, so only ever appended to.
inline constexpr ElementType kElementTypes[] = {
    {"bool", 8},       {"i8", 8},         {"i16", 16},      {"i32", 32},
    {"i64", 64},       {"u8", 8},         {"u16", 16},      {"u32", 32},
    {"u64", 64},       {"f16", 16},       {"bf16", 16},     {"f32", 32},
    {"f64", 64},       {"i4", 4},         {"u4", 4},        {"f4E2M1FN", 4},
    {"f6E2M3FN", 8},   {"f6E3M2FN", 8},   {"f8E4M3FN", 8},  {"f8E5M2", 8},
    {"f8E4M3FNUZ", 8}, {"f8E5M2FNUZ", 8}, {"f8E8M0FNU", 8}, {"i2", 8},
    {"u2", 8}};

/// Null if there is none of that name.
constexpr const ElementType *findElementType(std::string_view name) {
  for (const ElementType &type : kElementTypes)
    if (type.name == name)
      return &type;
  return nullptr;
}

} // namespace tercet

#endif // TERCET_RUNTIME_TENSOR_ELEMENTTYPE_H
