#include "compiler/frontend/builder/Quantized.h"

#include "compiler/frontend/builder/Rounding.h"
#include "compiler/frontend/builder/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {

Access accessBlocks(const Tensor &tensor, unsigned axis, int64_t blockSize) {
  Access blocks = access(tensor);
  blocks.indices[axis] = blocks.indices[axis].floorDiv(blockSize);
  return blocks;
}

Tensor dequantize(Builder &builder, const Tensor &elements,
                  ArrayRef<Access> parameters, Type type) {
  SmallVector<Access> inputs{access(elements)};
  llvm::append_range(inputs, parameters);
  Type f32 = builder.ir.getF32Type();
  return generate(builder, elements.shape, type, inputs, [&](Body &x) {
    Scalar element = x[0].to(f32);
    if (parameters.size() > 1)
      element = element - x[2].to(f32);
    return element * x[1].to(f32);
  });
}

Scalar quantize(const Scalar &scaled, const Scalar *zeroPoint, Type type,
                bool saturate) {
  bool isFloat = isa<FloatType>(type);
  Scalar value = isFloat ? scaled : scaled.apply<math::RoundEvenOp>();
  if (zeroPoint)
    value = value + zeroPoint->to(value.getType());
  return isFloat ? Rounding{.saturate = saturate}.convert(value, type)
                 : value.to(type);
}

Tensor roundToInt8(Builder &builder, const Tensor &a, int64_t blockSize,
                   const Tensor *rows) {
  constexpr int kGreatest = 127;
  unsigned rank = a.getRank();
  Expr blocks = ceilDiv(a.shape.back(), blockSize);
  Exprs none(rank, 0), tail = none;
  tail.back() = blocks * blockSize - a.shape.back();
  Tensor padded =
      pad(builder, a, none, tail, Scalar::constant(builder.ir, a.type, 0));
  Exprs shape = a.shape;
  shape.back() = blocks;
  shape.push_back(blockSize);
  Tensor split = reshape(builder, padded, shape);

  Type f32 = builder.ir.getF32Type(), i8 = builder.ir.getI8Type();
  Tensor greatest =
      reduce(builder, shape, loopRange(0, rank), Combiner::Max, f32,
             access(split), [](Body &x) { return x[0].widen().abs(); });
  Tensor scales = generate(builder, greatest.shape, f32, access(greatest),
                           [](Body &x) { return x[0] / kGreatest; });
  Tensor elements = generate(
      builder, shape, i8, {access(split), access(scales)}, [&](Body &x) {
        Scalar divisor = x[1].equals(0).select(x[1].like(1), x[1]);
        return quantize(x[0].widen() / divisor, nullptr, i8);
      });
  elements =
      extractSlice(builder, reshape(builder, elements, padded.shape), Slice(a));
  if (rows) {
    elements = takeRows(builder, elements, *rows);
    scales = takeRows(builder, scales, *rows);
  }
  return dequantize(builder, elements,
                    accessBlocks(scales, rank - 1, blockSize), f32);
}

} // namespace tercet::frontend
