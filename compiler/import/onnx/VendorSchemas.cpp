#include "compiler/import/onnx/VendorSchemas.h"

namespace tercet::onnx_import {

static onnx::OpSchema describeMatMulNBits() {
  constexpr auto kOptional = onnx::OpSchema::Optional;
  onnx::OpSchema schema;
  schema.SetName("MatMulNBits")
      .SetDomain("com.microsoft")
      .SinceVersion(1)
      .Input(0, "A", "", "T")
      .Input(1, "B", "", "tensor(uint8)")
      .Input(2, "scales", "", "T")
      .Input(3, "zero_points", "", "Z", kOptional)
      .Input(4, "g_idx", "", "tensor(int32)", kOptional)
      .Input(5, "bias", "", "T", kOptional)
      .Output(0, "Y", "", "T")
      .TypeConstraint(
          "T", {"tensor(float)", "tensor(float16)", "tensor(bfloat16)"}, "")
      .TypeConstraint("Z",
                      {"tensor(uint8)", "tensor(float)", "tensor(float16)",
                       "tensor(bfloat16)"},
                      "");
  for (const char *name : {"K", "N", "block_size"})
    schema.Attr(name, "", onnx::AttributeProto::INT, /*required=*/true);
  for (const char *name : {"accuracy_level", "bits", "weight_prepacked"})
    schema.Attr(name, "", onnx::AttributeProto::INT, /*required=*/false);
  schema.Finalize();
  return schema;
}

const onnx::OpSchema *findVendorSchema(const onnx::NodeProto &node) {
  static const onnx::OpSchema schemas[] = {describeMatMulNBits()};
  for (const onnx::OpSchema &schema : schemas)
    if (node.domain() == schema.domain() && node.op_type() == schema.Name())
      return &schema;
  return nullptr;
}

} // namespace tercet::onnx_import
