#include "compiler/frontend/checkpoint/Weight.h"

#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Views.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

constexpr int64_t kActivationBlock = 32;

/// The elements, any zero points, the scales, and the offsets.
SmallVector<Blocks> listParts(const Weight &weight) {
  SmallVector<Blocks> parts = {{weight.elements}};
  if (weight.zeroPoints)
    parts.push_back(*weight.zeroPoints);
  parts.append(weight.scales);
  parts.append(weight.offsets);
  return parts;
}

Scalar multiplyAll(ArrayRef<Scalar> factors, Type type) {
  Scalar product = factors.front().to(type);
  for (const Scalar &factor : factors.drop_front())
    product = product * factor.to(type);
  return product;
}

/// `parts` has one value of each of `listParts`.
Scalar applyFormula(Body &in, const Weight &weight, ArrayRef<Scalar> parts) {
  Type f32 = in.ir.getF32Type();
  Scalar value = parts.consume_front().to(f32);
  if (weight.zeroPoints)
    value = value - parts.consume_front().to(f32);
  else if (weight.middle != 0)
    value = value - weight.middle;
  if (!weight.scales.empty())
    value = value * multiplyAll(parts.take_front(weight.scales.size()), f32);
  if (!weight.offsets.empty())
    value = value + multiplyAll(parts.take_back(weight.offsets.size()), f32);
  return value;
}

Tensor multiplyRows(Builder &builder, const Tensor &x, const Tensor &rows) {
  return reduce(builder, {x.shape[0], rows.shape[0], x.shape[1]}, {0, 1},
                Combiner::Sum, builder.ir.getF32Type(),
                {access(x, {0, 2}), access(rows, {1, 2})},
                [](Body &in) { return in[0].widen() * in[1].widen(); });
}

/// Dot products of integers cannot take an offset. It is the same for a whole
/// block, though, so it can multiply the sum of that block of `x` instead.
Tensor projectWithOffsetsApart(Builder &builder, const Tensor &x,
                               Weight weight) {
  Type f32 = builder.ir.getF32Type();
  int64_t length = weight.offsets[0].length;
  Weight offsets{.elements = weight.offsets[0].values};
  for (const Blocks &each : llvm::drop_begin(weight.offsets))
    offsets.scales.push_back({each.values, each.length / length});
  weight.offsets.clear();
  Tensor split =
      reshape(builder, x, {x.shape[0], offsets.elements.shape[1], length});
  Tensor sums = reduce(builder, split.shape, {0, 1}, Combiner::Sum, f32,
                       access(split), firstInput);
  Tensor shifts = multiplyRows(builder, sums, decode(builder, offsets));
  Tensor products =
      multiplyRows(builder, roundToInt8(builder, x, kActivationBlock),
                   decode(builder, weight));
  return generate(builder, products.shape, f32,
                  {access(products), access(shifts)},
                  [](Body &in) { return in[0] + in[1]; });
}

} // namespace

Tensor decode(Builder &builder, const Weight &weight) {
  SmallVector<Access> inputs;
  for (const Blocks &part : listParts(weight)) {
    Access &input =
        inputs.emplace_back(accessBlocks(part.values, 1, part.length));
    input.indices[0] = input.indices[0].floorDiv(part.height);
  }
  return generate(builder, weight.elements.shape, builder.ir.getF32Type(),
                  inputs, [&](Body &in) {
                    return applyFormula(
                        in, weight, in.getInputs().take_front(inputs.size()));
                  });
}

Tensor lookUp(Builder &builder, const Weight &weight, const Tensor &indices) {
  const Exprs &shape = weight.elements.shape;
  return generate(
      builder, {indices.shape[0], shape[1]}, builder.ir.getF32Type(),
      access(indices), [&](Body &in) {
        Scalar row = in.checkIndex(in[0], shape[0], /*wraps=*/false);
        Scalars parts;
        for (const Blocks &part : listParts(weight))
          parts.push_back(in.read(
              part.values, {row / part.height, in.index(1) / part.length}));
        return applyFormula(in, weight, parts);
      });
}

Tensor project(Builder &builder, Tensor x, const Weight &weight,
               const Activations &activations) {
  if (weight.order)
    x = generate(
        builder, x.shape, x.type, access(*weight.order, 1U), [&](Body &in) {
          return in.read(x, {in.index(0), in[0].to(in.ir.getIndexType())});
        });
  bool takesInt8 = activations.areInt8 && weight.elements.type.isInteger();
  Tensor y =
      takesInt8 && !weight.offsets.empty()
          ? projectWithOffsetsApart(builder, x, weight)
          : multiplyRows(builder,
                         takesInt8 ? roundToInt8(builder, x, kActivationBlock)
                                   : convert(builder, x, activations.floats),
                         listParts(weight).size() > 1 ? decode(builder, weight)
                                                      : weight.elements);
  if (!weight.bias)
    return y;
  return generate(builder, y.shape, y.type,
                  {access(y), access(*weight.bias, 1U)},
                  [](Body &in) { return in[0] + in[1].widen(); });
}

} // namespace tercet::frontend
