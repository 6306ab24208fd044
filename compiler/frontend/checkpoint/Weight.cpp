#include "compiler/frontend/checkpoint/Weight.h"

#include "compiler/frontend/builder/Experts.h"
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

Tensor multiplyRows(Builder &builder, const Tensor &x, const Tensor &rows,
                    Picks picks) {
  if (picks.matrices)
    return multiplyByExperts(builder, x, rows, *picks.matrices);
  return reduce(builder, {x.shape[0], rows.shape[0], x.shape[1]}, {0, 1},
                Combiner::Sum, builder.ir.getF32Type(),
                {access(x, {0, 2}), access(rows, {1, 2})},
                [](Body &in) { return in[0].widen() * in[1].widen(); });
}

Tensor pickRows(Builder &builder, const Tensor &x, Picks picks) {
  return picks.rows ? takeRows(builder, x, *picks.rows) : x;
}

/// How a product's loops read a vector that each matrix has.
Access accessOwn(Builder &builder, const Tensor &vectors, Picks picks) {
  return picks.matrices ? access(takeRows(builder, vectors, *picks.matrices))
                        : access(vectors, 1U);
}

/// Dot products of integers cannot take an offset. It is the same for a whole
/// block, though, so it can multiply the sum of that block of `x` instead.
Tensor projectWithOffsetsApart(Builder &builder, const Tensor &x, Weight weight,
                               Picks picks) {
  Type f32 = builder.ir.getF32Type();
  int64_t length = weight.offsets[0].length;
  Weight offsets{.elements = weight.offsets[0].values};
  for (const Blocks &each : llvm::drop_begin(weight.offsets))
    offsets.scales.push_back({each.values, each.length / length});
  weight.offsets.clear();
  Tensor split =
      reshape(builder, x, {x.shape[0], offsets.elements.shape.back(), length});
  Tensor sums = reduce(builder, split.shape, {0, 1}, Combiner::Sum, f32,
                       access(split), firstInput);
  Tensor shifts = multiplyRows(builder, pickRows(builder, sums, picks),
                               decode(builder, offsets), picks);
  Tensor products = multiplyRows(
      builder, roundToInt8(builder, x, kActivationBlock, picks.rows),
      decode(builder, weight), picks);
  return generate(builder, products.shape, f32,
                  {access(products), access(shifts)},
                  [](Body &in) { return in[0] + in[1]; });
}

} // namespace

Tensor decode(Builder &builder, const Weight &weight) {
  SmallVector<Access> inputs;
  unsigned depth = weight.elements.getRank() - 1, row = depth - 1;
  for (const Blocks &part : listParts(weight)) {
    Access &input =
        inputs.emplace_back(accessBlocks(part.values, depth, part.length));
    input.indices[row] = input.indices[row].floorDiv(part.height);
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
               const Activations &activations, Picks picks) {
  if (weight.order) {
    x = pickRows(builder, x, picks);
    picks.rows = nullptr;
    x = generate(builder, x.shape, x.type,
                 accessOwn(builder, *weight.order, picks), [&](Body &in) {
                   return in.read(
                       x, {in.index(0), in[0].to(in.ir.getIndexType())});
                 });
  }
  bool takesInt8 = activations.areInt8 && weight.elements.type.isInteger();
  Tensor y;
  if (takesInt8 && !weight.offsets.empty()) {
    y = projectWithOffsetsApart(builder, x, weight, picks);
  } else {
    x = takesInt8
            ? roundToInt8(builder, x, kActivationBlock, picks.rows)
            : pickRows(builder, convert(builder, x, activations.floats), picks);
    y = multiplyRows(builder, x,
                     listParts(weight).size() > 1 ? decode(builder, weight)
                                                  : weight.elements,
                     picks);
  }
  if (!weight.bias)
    return y;
  return generate(builder, y.shape, y.type,
                  {access(y), accessOwn(builder, *weight.bias, picks)},
                  [](Body &in) { return in[0] + in[1].widen(); });
}

} // namespace tercet::frontend
