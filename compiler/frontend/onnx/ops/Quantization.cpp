// Conversions between real and linearly quantised tensors.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Reads a scale or a zero point per tensor, per axis or per block.
FailureOr<Access> accessParameter(Builder &builder, const Node &node,
                                  const Tensor &parameter, StringRef what) {
  const Tensor &x = node[0];
  unsigned rank = x.getRank();
  if (parameter.getRank() <= 1 && symbolic::product(parameter.shape) == 1)
    return Access{parameter, Indices(parameter.getRank(),
                                     builder.ir.getAffineConstantExpr(0))};
  int64_t blockSize = node.getInt("block_size", 0);
  if (blockSize < 0)
    return builder.error() << "block_size is " << blockSize
                           << "; expected at least 0";
  FailureOr<unsigned> axis =
      resolveAxis(builder, rank == 1 ? 0 : node.getInt("axis", 1), rank);
  unsigned expectedRank = blockSize == 0 ? 1 : rank;
  if (failed(axis) ||
      failed(checkRank(builder, parameter, what, expectedRank, expectedRank)))
    return failure();
  if (blockSize == 0) {
    if (failed(requireBroadcastsTo(builder, parameter, x.shape[*axis], what)))
      return failure();
    return accessBroadcast(builder, parameter, x.shape, *axis);
  }
  Exprs blocks = x.shape;
  blocks[*axis] = ceilDiv(blocks[*axis], blockSize);
  if (failed(requireShape(builder, parameter, blocks, what)))
    return failure();
  return accessBlocks(parameter, *axis, blockSize);
}

FailureOr<SmallVector<Access>> accessParameters(Builder &builder,
                                                const Node &node) {
  SmallVector<Access> parameters;
  for (auto [input, what] :
       {std::pair(1, "the scale"), std::pair(2, "the zero point")}) {
    if (!node.find(input))
      continue;
    FailureOr<Access> one = accessParameter(builder, node, node[input], what);
    if (failed(one))
      return failure();
    parameters.push_back(*one);
  }
  return parameters;
}

FailureOr<Type> getTypeAttribute(Builder &builder, const Node &node,
                                 StringRef name, Type fallback) {
  int64_t dataType = node.getInt(name, 0);
  if (dataType == 0)
    return fallback;
  return getElementType(builder.ir.getLoc(), dataType, name);
}

bool isWideFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() >= 16;
}

FailureOr<Type> getQuantizedType(Builder &builder, const Node &node) {
  const Tensor *zeroPoint = node.find(2);
  FailureOr<Type> type = getTypeAttribute(
      builder, node, "output_dtype",
      zeroPoint ? zeroPoint->type
                : builder.ir.getIntegerType(8, /*isSigned=*/false));
  if (failed(type))
    return failure();
  if (zeroPoint && zeroPoint->type != *type)
    return builder.error() << "output_dtype is " << getTypeName(*type)
                           << ", but the zero point is "
                           << getTypeName(zeroPoint->type);
  if (isWideFloat(*type) || isa<Float8E8M0FNUType>(*type) ||
      type->isInteger(1) || type->getIntOrFloatBitWidth() > 16)
    return builder.error() << "cannot quantise to " << getTypeName(*type);
  return type;
}

LogicalResult lowerQuantizeLinear(Builder &builder, Node &node) {
  // Quotients are rounded to the scale's type, where that can hold them.
  Type scaleType = node[1].type;
  if (!isWideFloat(scaleType))
    scaleType = scaleType.isInteger() ? builder.ir.getF64Type()
                                      : builder.ir.getF32Type();
  FailureOr<Type> precision =
      getTypeAttribute(builder, node, "precision", scaleType);
  FailureOr<Type> type = getQuantizedType(builder, node);
  if (failed(precision) || failed(type))
    return failure();
  if (!isWideFloat(*precision))
    return builder.error() << "precision is " << getTypeName(*precision)
                           << "; expected a float of at least 16 bits";
  FailureOr<SmallVector<Access>> inputs = accessParameters(builder, node);
  if (failed(inputs))
    return failure();
  inputs->insert(inputs->begin(), access(node[0]));
  return node.yield(
      generate(builder, node[0].shape, *type, *inputs, [&](Body &x) {
        auto round = [&](const Scalar &y) { return y.to(*precision).widen(); };
        return quantize(round(round(x[0]) / round(x[1])),
                        node.find(2) ? &x[2] : nullptr, *type,
                        node.getInt("saturate", 1));
      }));
}

LogicalResult lowerDequantizeLinear(Builder &builder, Node &node) {
  FailureOr<Type> type =
      getTypeAttribute(builder, node, "output_dtype", node[1].type);
  if (failed(type))
    return failure();
  if (!isWideFloat(*type) || type->isF64())
    return builder.error()
           << "cannot dequantise to " << getTypeName(*type)
           << "; set output_dtype to float, float16 or bfloat16";
  FailureOr<SmallVector<Access>> parameters = accessParameters(builder, node);
  if (failed(parameters))
    return failure();
  // Kernels have no narrower weights than those of 4 bits.
  Tensor elements = node[0];
  if (elements.type.isInteger(2))
    elements = convert(builder, elements, builder.ir.getIntegerType(4));
  return node.yield(dequantize(builder, elements, *parameters, *type));
}

LogicalResult lowerDynamicQuantizeLinear(Builder &builder, Node &node) {
  constexpr int kSteps = 255;
  const Tensor &x = node[0];
  Type type = builder.ir.getIntegerType(8, /*isSigned=*/false);
  // One pass finds how far the elements reach below 0 and above it.
  Tensors ends =
      reduceTogether(builder, x.shape, {}, Combiner::Max, x.type, access(x), 2,
                     [](Body &in) { return Scalars{-in[0], in[0]}; });
  Access below = access(ends[0]), above = access(ends[1]);
  Tensor scale = generate(builder, {}, x.type, {below, above}, [](Body &y) {
    Scalar range = y[1].max(0) + y[0].max(0);
    return range.equals(0).select(range.like(1), range) / kSteps;
  });
  Tensor zeroPoint =
      generate(builder, {}, type, {below, access(scale)}, [&](Body &y) {
        return quantize(y[0].max(0) / y[1], nullptr, type);
      });
  Tensor elements = generate(
      builder, x.shape, type, {access(x), access(scale), access(zeroPoint)},
      [&](Body &y) { return quantize(y[0] / y[1], &y[2], type); });
  node.outputs = {elements, scale, zeroPoint};
  return success();
}

} // namespace

void addQuantization(LoweringTable &table) {
  table["DequantizeLinear"] = lowerDequantizeLinear;
  table["DynamicQuantizeLinear"] = lowerDynamicQuantizeLinear;
  table["QuantizeLinear"] = lowerQuantizeLinear;
}

} // namespace tercet::frontend
