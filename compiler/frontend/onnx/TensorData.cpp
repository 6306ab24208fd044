#include "compiler/frontend/onnx/TensorData.h"

#include "compiler/frontend/builder/Names.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

class TensorReader {
public:
  TensorReader(Location location, const onnx::TensorProto &proto)
      : location(location), proto(proto),
        what(proto.name().empty() ? "the tensor"
                                  : "tensor " + quote(proto.name())) {}

  FailureOr<Tensor> read(StringRef directory,
                         std::shared_ptr<const void> owner) {
    FailureOr<Type> type = getElementType(location, proto.data_type(), what);
    if (failed(type) || failed(measure(*type)))
      return failure();
    FailureOr<Bytes> bytes = Bytes{proto.raw_data(), std::move(owner)};
    if (proto.data_location() == onnx::TensorProto::EXTERNAL)
      bytes = mapExternalData(directory);
    else if (!proto.has_raw_data())
      bytes = packTypedData(*type);
    if (failed(bytes))
      return failure();
    if (std::ssize(bytes->data) != byteCount)
      return error() << "has " << bytes->data.size()
                     << " bytes of data; expected " << byteCount;
    SmallVector<int64_t> shape(proto.dims().begin(), proto.dims().end());
    if (type->isInteger(2)) {
      std::vector<char> spread(ShapedType::getNumElements(shape));
      for (auto [i, element] : llvm::enumerate(spread))
        element = static_cast<char>(bytes->data[i / 4] >> i % 4 * 2 & 3);
      bytes = Bytes::own(std::move(spread));
    }
    return Tensor::ofConstant(
        borrowConstant(RankedTensorType::get(shape, getSignless(*type)),
                       proto.name().empty() ? "constant" : escape(proto.name()),
                       *bytes),
        *type);
  }

private:
  InFlightDiagnostic error() const {
    return emitError(location) << what << " ";
  }

  LogicalResult measure(Type type) {
    if (proto.dims_size() > kMaxRank)
      return error() << "has rank " << proto.dims_size()
                     << ", past the limit of " << kMaxRank;
    SmallVector<int64_t> shape(proto.dims().begin(), proto.dims().end());
    for (int64_t size : shape)
      if (size < 0)
        return error() << "has the negative size " << size;
    std::optional<int64_t> bytes = countStaticBytes(shape, type);
    if (!bytes)
      return error() << "has a size that overflows 64 bits";
    // A buffer gives each of these a byte, and ONNX packs four into one.
    byteCount = type.isInteger(2) ? llvm::divideCeilSigned(*bytes, 4) : *bytes;
    elementBytes = std::max<int64_t>(getStorageBits(type) / 8, 1);
    return success();
  }

  /// Narrow elements, or pairs of 4-bit ones, are stored in the low bytes of
  /// wider fields.
  template <typename Field>
  Bytes pack(const Field &field) const {
    auto packed = std::make_shared<std::string>();
    packed->reserve(field.size() * elementBytes);
    for (const auto &element : field)
      packed->append(reinterpret_cast<const char *>(&element), elementBytes);
    return {*packed, packed};
  }

  Bytes packTypedData(Type type) const {
    if (type.isF32())
      return pack(proto.float_data());
    if (type.isF64())
      return pack(proto.double_data());
    if (type.isSignlessInteger(64))
      return pack(proto.int64_data());
    if (type.isUnsignedInteger(32) || type.isUnsignedInteger(64))
      return pack(proto.uint64_data());
    return pack(proto.int32_data());
  }

  /// `checkExternalData` has made sure that the location is the model's own.
  FailureOr<Bytes> mapExternalData(StringRef directory) const {
    namespace path = llvm::sys::path;
    StringRef name;
    uint64_t offset = 0, length = byteCount;
    for (const onnx::StringStringEntryProto &entry : proto.external_data()) {
      StringRef key = entry.key(), value = entry.value();
      if (key == "location")
        name = value;
      if ((key == "offset" || key == "length") &&
          value.getAsInteger(10, key == "offset" ? offset : length))
        return error() << "has the external data " << key << " " << quote(value)
                       << "; expected a number that is not negative";
    }
    if (std::cmp_not_equal(length, byteCount))
      return error() << "has " << length << " bytes of external data; expected "
                     << byteCount;

    SmallString<128> file(directory);
    path::append(file, name);
    auto cannotRead = [&](const std::string &reason) {
      return error() << "has its data in " << quote(file)
                     << ", which cannot be read: " << reason;
    };
    llvm::sys::fs::file_status status;
    if (std::error_code code = llvm::sys::fs::status(file, status))
      return cannotRead(code.message());
    if (!llvm::sys::fs::is_regular_file(status))
      return cannotRead("it is not a regular file");
    if (offset > status.getSize() || length > status.getSize() - offset)
      return error() << "needs " << length << " bytes at offset " << offset
                     << " of " << quote(file) << ", which has only "
                     << status.getSize();
    auto mapped = llvm::MemoryBuffer::getFileSlice(file, length, offset);
    if (!mapped)
      return cannotRead(mapped.getError().message());
    std::shared_ptr<llvm::MemoryBuffer> buffer = std::move(*mapped);
    return Bytes{buffer->getBuffer(), buffer};
  }

  Location location;
  const onnx::TensorProto &proto;
  std::string what;
  int64_t elementBytes = 0, byteCount = 0;
};

} // namespace

FailureOr<Tensor> readTensor(Location location, const onnx::TensorProto &proto,
                             StringRef directory,
                             std::shared_ptr<const void> owner) {
  return TensorReader(location, proto).read(directory, std::move(owner));
}

} // namespace tercet::frontend
