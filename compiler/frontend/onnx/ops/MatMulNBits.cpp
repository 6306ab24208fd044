// ONNX Runtime's matmul with weights that are quantised in blocks along K.

#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/frontend/onnx/ops/PackedIntegers.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

enum Input : uint8_t { kA, kB, kScales, kZeroPoints, kGroupIndices, kBias };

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
    parameters.push_back(access(makeMiddle(builder, elements->type)));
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
