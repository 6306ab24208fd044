// `--quantize`: rounds each block of a weight to the nearest values of a narrow
// type. This is work on weights alone, so it runs once, while compiling.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Rounding.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/checkpoint/Weight.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// From how far a block reaches below 0 and above it. A bf16 has the range of
/// any weight, and costs no accuracy, as elements are rounded after it is.
Scalar chooseScale(const Scalar &below, const Scalar &above, Type element) {
  constexpr double kLeastInt4 = -8, kGreatestInt8 = 127, kGreatestFp8 = 448;
  MLIRContext *context = element.getContext();
  Scalar reach = below.max(above);
  // As the microscaling standard has it: the largest element lands in [4, 8).
  if (isa<Float4E2M1FNType>(element))
    return Rounding{.mode = Rounding::Mode::Down}.convert(
        reach / 4, Float8E8M0FNUType::get(context));
  // The farther end takes the one level that has no opposite.
  Scalar scale =
      element.isInteger(4)
          ? (below < above).select(above, -below) / kLeastInt4
          : reach / (element.isInteger() ? kGreatestInt8 : kGreatestFp8);
  return scale.to(BFloat16Type::get(context));
}

} // namespace

Quantization Quantization::parse(Builder &builder, StringRef text,
                                 Problem &problem) {
  constexpr int64_t kUsualBlock = 32, kLongestBlock = 1 << 20;
  auto [name, length] = text.split(':');
  StringRef type = llvm::StringSwitch<StringRef>(name)
                       .Case("int4", "u4")
                       .Case("int8", "i8")
                       .Case("mxfp4", "f4E2M1FN")
                       .Case("fp8", "f8E4M3FN")
                       .Default("");
  int64_t block = kUsualBlock;
  if (!type.empty() && (name == text || (llvm::to_integer(length, block, 10) &&
                                         block > 0 && block <= kLongestBlock)))
    return {getNamedType(builder, type), block};
  problem.report(
      "cannot quantise to " + quote(text) +
      "; expected int4, int8, mxfp4 or fp8, with an optional :BLOCK");
  return {};
}

Weight Quantization::apply(Builder &builder, const Weight &weight) const {
  Tensor x = decode(builder, weight);
  unsigned depth = x.getRank() - 1;
  Expr blocks = ceilDiv(x.shape[depth], block);
  Exprs none(x.getRank(), 0), tail = none, shape = x.shape;
  tail[depth] = blocks * block - x.shape[depth];
  shape[depth] = blocks;
  shape.push_back(block);
  Tensor split = reshape(
      builder,
      pad(builder, x, none, tail, Scalar::constant(builder.ir, x.type, 0)),
      shape);
  Tensors ends = reduceTogether(
      builder, shape, loopRange(0, x.getRank()), Combiner::Max, x.type,
      access(split), 2, [](Body &in) { return Scalars{-in[0], in[0]}; });
  Tensor scales = generate(
      builder, ends[0].shape,
      getNamedType(builder, isa<Float4E2M1FNType>(type) ? "f8E8M0FNU" : "bf16"),
      {access(ends[0]), access(ends[1])},
      [&](Body &in) { return chooseScale(in[0], in[1], type); });

  Weight narrow{.middle = type.isInteger(4) ? 8 : 0,
                .scales = {{scales, block}},
                .order = weight.order,
                .bias = weight.bias};
  narrow.elements = generate(
      builder, x.shape, type, {access(x), accessBlocks(scales, depth, block)},
      [&](Body &in) {
        Scalar scale = in[1].to(x.type),
               middle = scale.like(static_cast<double>(narrow.middle));
        return quantize(in[0] / scale.equals(0).select(scale.like(1), scale),
                        &middle, type);
      });
  return narrow;
}

} // namespace tercet::frontend
