// ONNX Runtime's matmul with weights that are quantised in blocks along K.

#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

enum Input : uint8_t { kA, kB, kScales, kZeroPoints, kGroupIndices, kBias };

/// Fills each row of `type` from the start of a row of `bytes`. Where these
/// have no padding, a weight keeps its memory.
ElementsAttr unpackConstant(ElementsAttr bytes, RankedTensorType type) {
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

/// Exporters give these inputs either their documented shape or a flat one.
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

/// Takes unsigned integers of `bits` from rows that have room for `padded`.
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

FailureOr<Tensor> readWeights(Builder &builder, const Node &node, unsigned bits,
                              int64_t blockSize) {
  Expr n = node.getInt("N", 0), k = node.getInt("K", 0);
  Expr blocks = ceilDiv(k, blockSize);
  FailureOr<Tensor> elements =
      unpack(builder, node[kB], bits, {n, k}, blocks * blockSize, "B");
  if (failed(elements))
    return failure();
  FailureOr<Tensor> scales =
      readMatrix(builder, node[kScales], n, blocks, "scales");
  if (failed(scales))
    return failure();
  SmallVector<Access> parameters{accessBlocks(*scales, 1, blockSize)};

  Type f32 = builder.ir.getF32Type();
  if (const Tensor *given = node.find(kZeroPoints)) {
    FailureOr<Tensor> zeroPoints =
        given->type.isInteger()
            ? unpack(builder, *given, bits, {n, blocks}, blocks, "zero_points")
            : readMatrix(builder, *given, n, blocks, "zero_points");
    if (failed(zeroPoints))
      return failure();
    parameters.push_back(accessBlocks(*zeroPoints, 1, blockSize));
  } else {
    auto middle = DenseElementsAttr::get(builder.getType({}, elements->type),
                                         APInt::getSignMask(bits));
    parameters.push_back(access(Tensor::ofConstant(middle, elements->type)));
  }
  return dequantize(builder, *elements, parameters, f32);
}

LogicalResult checkAttributes(Builder &builder, const Node &node) {
  int64_t bits = node.getInt("bits", 4);
  if (bits != 4 && bits != 8)
    return builder.error() << "bits is " << bits << "; expected 4 or 8";
  if (int64_t size = node.getInt("block_size", 0);
      size < 1 || size % (8 / bits) != 0)
    return builder.error() << "block_size is " << size
                           << "; expected a positive number of whole bytes";
  for (StringRef name : {"K", "N"})
    if (int64_t size = node.getInt(name, 0); size < 0)
      return builder.error()
             << name << " is " << size << "; expected at least 0";
  if (node.find(kGroupIndices))
    return builder.error()
           << "g_idx is not supported; quantise without reordering K";
  if (node.getInt("weight_prepacked", 0) != 0)
    return builder.error() << "weight_prepacked is not supported; export the "
                              "weights in the plain layout";
  return success();
}

LogicalResult lowerMatMulNBits(Builder &builder, Node &node) {
  constexpr int64_t kInt8Accuracy = 4;
  Tensor a = node[kA];
  if (failed(checkAttributes(builder, node)) ||
      failed(checkRank(builder, a, "A", 1, kMaxRank - 1)) ||
      failed(builder.sizes.requireEqual(a.shape.back(), node.getInt("K", 0),
                                        "the last size of A")))
    return failure();
  a.shape = builder.sizes.simplify(a.shape);
  int64_t blockSize = node.getInt("block_size", 0);
  FailureOr<Tensor> weights =
      readWeights(builder, node, node.getInt("bits", 4), blockSize);
  if (failed(weights))
    return failure();
  if (node.getInt("accuracy_level", 0) == kInt8Accuracy)
    a = roundToInt8(builder, a, blockSize);

  unsigned column = a.getRank() - 1, depth = column + 1;
  Exprs extents(ArrayRef(a.shape).drop_back());
  llvm::append_range(extents, weights->shape);
  Loops aLoops = loopRange(0, column);
  aLoops.push_back(depth);
  Tensor sums = reduce(builder, extents, loopRange(0, depth), Combiner::Sum,
                       weights->type,
                       {access(a, aLoops), access(*weights, {column, depth})},
                       [](Body &x) { return x[0].widen() * x[1]; });

  Type type = node[kA].type;
  const Tensor *bias = node.find(kBias);
  if (!bias)
    return node.yield(convert(builder, sums, type));
  if (failed(requireShape(builder, *bias, extents[column], "bias")))
    return failure();
  return node.yield(generate(builder, sums.shape, type,
                             {access(sums), access(*bias, column)},
                             [](Body &x) { return x[0] + x[1].widen(); }));
}

} // namespace

void addMatMulNBits(LoweringTable &table) {
  table["com.microsoft.MatMulNBits"] = lowerMatMulNBits;
}

} // namespace tercet::frontend
