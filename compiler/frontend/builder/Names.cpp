#include "compiler/frontend/builder/Names.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

template <unsigned Width>
Type getSigned(MLIRContext *context) {
  return IntegerType::get(context, Width);
}

template <unsigned Width>
Type getUnsigned(MLIRContext *context) {
  return IntegerType::get(context, Width, IntegerType::Unsigned);
}

template <typename T>
Type getFloat(MLIRContext *context) {
  return T::get(context);
}

struct DataType {
  StringLiteral name;
  /// Null for a type that is not supported.
  Type (*get)(MLIRContext *) = nullptr;
};

/// In the order of `TensorProto.DataType`.
constexpr DataType kDataTypes[] = {
    {"undefined"},
    {"float", getFloat<Float32Type>},
    {"uint8", getUnsigned<8>},
    {"int8", getSigned<8>},
    {"uint16", getUnsigned<16>},
    {"int16", getSigned<16>},
    {"int32", getSigned<32>},
    {"int64", getSigned<64>},
    {"string"},
    {"bool", getSigned<1>},
    {"float16", getFloat<Float16Type>},
    {"double", getFloat<Float64Type>},
    {"uint32", getUnsigned<32>},
    {"uint64", getUnsigned<64>},
    {"complex64"},
    {"complex128"},
    {"bfloat16", getFloat<BFloat16Type>},
    {"float8e4m3fn", getFloat<Float8E4M3FNType>},
    {"float8e4m3fnuz", getFloat<Float8E4M3FNUZType>},
    {"float8e5m2", getFloat<Float8E5M2Type>},
    {"float8e5m2fnuz", getFloat<Float8E5M2FNUZType>},
    {"uint4", getUnsigned<4>},
    {"int4", getSigned<4>},
    {"float4e2m1", getFloat<Float4E2M1FNType>},
    {"float8e8m0", getFloat<Float8E8M0FNUType>},
    {"uint2", getUnsigned<2>},
    {"int2", getSigned<2>},
};

const DataType &findDataType(Type type) {
  return *llvm::find_if(kDataTypes, [&](const DataType &entry) {
    return entry.get && entry.get(type.getContext()) == type;
  });
}

} // namespace

FailureOr<Type> getElementType(Location location, int64_t dataType,
                               const Twine &what) {
  if (dataType < 0 || dataType >= std::ssize(kDataTypes))
    return emitError(location)
           << what << " has the unknown element type " << dataType;
  const DataType &entry = kDataTypes[dataType];
  if (!entry.get)
    return emitError(location) << what << " has the element type " << entry.name
                               << ", which is not supported";
  return entry.get(location.getContext());
}

int getDataType(Type type) {
  return static_cast<int>(&findDataType(type) - std::begin(kDataTypes));
}

StringRef getTypeName(Type type) {
  return isa<NoneType>(type) ? "a sequence or an empty optional"
                             : findDataType(type).name;
}

std::string escape(StringRef text) {
  std::string escaped;
  for (char character : text) {
    if (llvm::isASCII(character) && !llvm::isPrint(character))
      escaped += "\\x" + llvm::toHex(StringRef(&character, 1));
    else
      escaped += character;
  }
  return escaped;
}

} // namespace tercet::frontend
