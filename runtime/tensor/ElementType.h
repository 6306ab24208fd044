#ifndef TERCET_RUNTIME_TENSOR_ELEMENTTYPE_H
#define TERCET_RUNTIME_TENSOR_ELEMENTTYPE_H

#include <cstdint>
#include <string_view>

namespace tercet {

/// Only `kElementTypes` has instances, so their addresses can be compared.
struct ElementType {
  /// As in artifacts and messages. A NUL follows it.
  std::string_view name;
  int64_t bits;

  /// What kernels need of an address.
  size_t getAlignment() const { return (bits + 7) / 8; }
};

/// In the order of the C API's TercetElementType, so only ever appended to.
inline constexpr ElementType kElementTypes[] = {
    {"bool", 8},  {"i8", 8},   {"i16", 16}, {"i32", 32}, {"i64", 64},
    {"u8", 8},    {"u16", 16}, {"u32", 32}, {"u64", 64}, {"f16", 16},
    {"bf16", 16}, {"f32", 32}, {"f64", 64}};

/// Null if there is none of that name.
constexpr const ElementType *findElementType(std::string_view name) {
  for (const ElementType &type : kElementTypes)
    if (type.name == name)
      return &type;
  return nullptr;
}

} // namespace tercet

#endif // TERCET_RUNTIME_TENSOR_ELEMENTTYPE_H
