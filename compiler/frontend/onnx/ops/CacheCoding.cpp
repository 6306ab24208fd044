#include "compiler/frontend/onnx/ops/CacheCoding.h"

#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Heads.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet::frontend {

static constexpr int kNibbleMiddle = 8;

FailureOr<CacheCoding> CacheCoding::read(Builder &builder, const Node &node,
                                         StringRef attribute,
                                         const Tensor *past,
                                         const Tensor *scales,
                                         const Tensor &fresh) {
  FailureOr<StringRef> kind = getChoice(builder, node, attribute,
                                        {"NONE", "PER_TENSOR", "PER_CHANNEL"});
  if (failed(kind))
    return failure();
  CacheCoding coding{.floats = fresh.type,
                     .element = past ? past->type : fresh.type};
  if (*kind == "NONE") {
    if (coding.element != fresh.type)
      return builder.error() << "the past's type is not the query's, but "
                             << attribute << " is NONE";
    return coding;
  }
  int64_t bits = node.getInt("kv_cache_bit_width", 0);
  coding.hasNibbles = coding.element.isUnsignedInteger();
  if (!scales || coding.element.getIntOrFloatBitWidth() != 8 ||
      (coding.hasNibbles ? bits != 4 : bits != 0 && bits != 8))
    return builder.error() << attribute
                           << " needs scales, and a past of int8 or float8, "
                              "or of uint8 with a kv_cache_bit_width of 4";
  Exprs channels = {fresh.shape[kHead], fresh.shape[kWidth]},
        shape = *kind == "PER_TENSOR" ? Exprs{1, 1} : channels;
  if (failed(builder.sizes.requireEqual(
          symbolic::product(scales->shape), symbolic::product(shape),
          "the number of scales for " + attribute)) ||
      (coding.hasNibbles && failed(builder.sizes.divide(fresh.shape[kWidth], 2,
                                                        "elements of a head"))))
    return failure();
  coding.scales = expand(builder, reshape(builder, *scales, shape), channels);
  if (coding.hasNibbles)
    coding.element = builder.ir.getI8Type();
  return coding;
}

Tensor CacheCoding::round(Builder &builder, const Tensor &fresh) const {
  if (!scales)
    return fresh;
  return generate(
      builder, fresh.shape, element,
      {access(fresh), access(*scales, {kHead, kWidth})}, [&](Body &in) {
        Scalar rounded = quantize(in[0].widen() / in[1], nullptr, element);
        return hasNibbles ? rounded.max(-kNibbleMiddle).min(kNibbleMiddle - 1)
                          : rounded;
      });
}

Tensor CacheCoding::encode(Builder &builder, const Tensor &fresh) const {
  Tensor rounded = round(builder, fresh);
  if (!hasNibbles)
    return rounded;
  Exprs shape = fresh.shape;
  shape[kWidth] = floorDiv(shape[kWidth], 2);
  Access low = access(rounded), high = low;
  low.indices[kWidth] = low.indices[kWidth] * 2;
  high.indices[kWidth] = low.indices[kWidth] + 1;
  return generate(
      builder, shape, builder.ir.getIntegerType(8, /*isSigned=*/false),
      {low, high}, [](Body &in) {
        return (in[0] + kNibbleMiddle) | (in[1] + kNibbleMiddle) * 16;
      });
}

Tensor CacheCoding::decode(Builder &builder, const Tensor &stored) const {
  if (!scales)
    return stored;
  Exprs shape = stored.shape;
  shape[kWidth] = scales->shape[1];
  return generate(
      builder, shape, floats,
      {accessBlocks(stored, kWidth, hasNibbles ? 2 : 1),
       access(*scales, {kHead, kWidth})},
      [&](Body &in) {
        if (!hasNibbles)
          return in[0].to(scales->type) * in[1];
        Scalar shift = ((in.index(kWidth) & 1) * 4).to(stored.type);
        return ((in[0].apply<arith::ShRUIOp>(shift) & 15).to(scales->type) -
                kNibbleMiddle) *
               in[1];
      });
}

} // namespace tercet::frontend
