#include "formats/OnnxTensor.h"

#include "formats/TypeNames.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <onnx/onnx_pb.h>

#include <climits>
#include <cstring>

namespace tercet::formats {

/// The low `width` bytes of each value: ONNX widens small types to fit a field.
template <typename Field>
static std::vector<char> narrow(const Field &values, size_t width) {
  std::vector<char> bytes(values.size() * width);
  for (int i = 0; i < values.size(); ++i)
    std::memcpy(&bytes[i * width], &values[i], width);
  return bytes;
}

static std::vector<char> getBytes(const onnx::TensorProto &proto,
                                  size_t width) {
  if (proto.has_raw_data())
    return {proto.raw_data().begin(), proto.raw_data().end()};
  switch (proto.data_type()) {
  case onnx::TensorProto::FLOAT:
    return narrow(proto.float_data(), width);
  case onnx::TensorProto::DOUBLE:
    return narrow(proto.double_data(), width);
  case onnx::TensorProto::INT64:
    return narrow(proto.int64_data(), width);
  case onnx::TensorProto::UINT32:
  case onnx::TensorProto::UINT64:
    return narrow(proto.uint64_data(), width);
  default:
    return narrow(proto.int32_data(), width);
  }
}

absl::Status parseOnnxTensor(HostTensor &host) {
  std::span<char> file = host.file.getBytes();
  onnx::TensorProto proto;
  if (file.size() > INT_MAX ||
      !proto.ParseFromArray(file.data(), static_cast<int>(file.size())) ||
      !proto.has_data_type() ||
      !onnx::TensorProto::DataType_IsValid(proto.data_type()))
    return absl::DataLossError("it is truncated, or not an ONNX tensor");
  if (proto.data_location() == onnx::TensorProto::EXTERNAL)
    return absl::InvalidArgumentError(
        "its data is external; save the tensor with its data inside");
  std::string name(onnx::TensorProto::DataType_Name(proto.data_type()));
  const ElementType *type = findTypeNamed(&TypeNames::onnx, name);
  if (!type)
    return absl::InvalidArgumentError(
        absl::StrCat("its element type ", name, " is not supported"));

  host.file = {};
  // A field holds 4-bit elements in pairs, as a buffer does.
  host.converted = getBytes(proto, (type->bits + 7) / 8);
  Shape shape(proto.dims().data(), proto.dims().size());
  if (name.ends_with("INT2")) {
    // It packs four into a byte. A count that does not fit is refused below.
    uint64_t count = 1;
    for (int64_t size : shape)
      count *= size;
    std::vector<char> packed = std::exchange(host.converted, {});
    for (uint64_t i = 0;
         count / 4 + (count % 4 != 0) == packed.size() && i < count; ++i)
      host.converted.push_back(
          static_cast<char>(packed[i / 4] >> i % 4 * 2 & 3));
  }
  ABSL_ASSIGN_OR_RETURN(host.tensor,
                        Tensor::borrow(*type, shape, host.converted.data(),
                                       host.converted.size()));
  return absl::OkStatus();
}

} // namespace tercet::formats
