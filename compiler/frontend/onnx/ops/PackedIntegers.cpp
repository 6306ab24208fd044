#include "compiler/frontend/onnx/ops/PackedIntegers.h"

#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet::frontend {

/// Fills each row of `type` from the start of a row of `bytes`. Where these
/// have no padding, a weight keeps its memory.
static ElementsAttr unpackConstant(ElementsAttr bytes, RankedTensorType type) {
  int64_t bits = getStorageBits(type.getElementType());
  int64_t columns = type.getDimSize(1);
  int64_t stride = bytes.getShapedType().getDimSize(1) * (8 / bits);
  if (stride == columns && (bits == 8 || isa<DenseResourceElementsAttr>(bytes)))
    return reshapeConstant(bytes, type);
  auto [from, owner] = getBufferContents(bytes);
  std::vector<char> to(llvm::divideCeil(type.getNumElements(), 8 / bits));
  for (int64_t row = 0; row < type.getDimSize(0); ++row)
    for (int64_t column = 0; column < columns; ++column) {
      int64_t source = row * stride + column, target = row * columns + column;
      if (bits == 8)
        to[target] = from[source];
      else
        setNibble(to, target, getNibble(from, source));
    }
  return createConstant(type, to);
}

FailureOr<Tensor> readMatrix(Builder &builder, const Tensor &tensor,
                             const Expr &rows, const Expr &columns,
                             StringRef what) {
  if (failed(builder.sizes.requireEqual(symbolic::product(tensor.shape),
                                        rows * columns,
                                        "the number of elements of " + what)))
    return failure();
  if (tensor.getRank() > 1 && failed(builder.sizes.requireEqual(
                                  tensor.shape[0], rows, "size 0 of " + what)))
    return failure();
  return reshape(builder, tensor, {rows, columns});
}

FailureOr<Tensor> unpack(Builder &builder, const Tensor &packed, unsigned bits,
                         ArrayRef<Expr> shape, const Expr &padded,
                         StringRef what) {
  int64_t perByte = 8 / bits;
  FailureOr<Tensor> bytes =
      readMatrix(builder, packed, shape[0], ceilDiv(padded, perByte), what);
  if (failed(bytes))
    return failure();
  Type type = builder.ir.getIntegerType(bits, /*isSigned=*/false);
  if (bytes->constant && !builder.isEmpty(shape))
    return Tensor::ofConstant(
        unpackConstant(bytes->constant, builder.getType(shape, type)), type);
  if (bits == 8) {
    Slice slice(*bytes);
    slice.sizes[1] = shape[1];
    return extractSlice(builder, *bytes, slice);
  }
  return generate(builder, shape, type, accessBlocks(*bytes, 1, perByte),
                  [&](Body &x) {
                    Scalar shift = ((x.index(1) & 1) * bits).to(packed.type);
                    return x[0].apply<arith::ShRUIOp>(shift);
                  });
}

Tensor makeMiddle(Builder &builder, Type type) {
  return Tensor::ofConstant(
      DenseElementsAttr::get(builder.getType({}, type),
                             APInt::getSignMask(type.getIntOrFloatBitWidth())),
      type);
}

} // namespace tercet::frontend
