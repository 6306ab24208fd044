#include "compiler/frontend/builder/Quantized.h"

#include "compiler/frontend/builder/Rounding.h"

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

} // namespace tercet::frontend
