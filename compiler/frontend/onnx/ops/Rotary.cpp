#include "compiler/frontend/onnx/ops/Rotary.h"

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Heads.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

Tensor mergeHeads(Builder &builder, const Tensor &x) {
  return reshape(
      builder, transpose(builder, x, {0, 2, 1, 3}),
      {x.shape[kBatch], x.shape[kToken], x.shape[kHead] * x.shape[kWidth]});
}

LogicalResult lowerRotaryEmbedding(Builder &builder, Node &node) {
  if (failed(checkRank(builder, node[0], "input", 3, 4)) ||
      failed(checkRank(builder, node[2], "cos_cache", 2, 2)))
    return failure();
  if (failed(requireAttribute(builder, node, "is_packed_batching", 0)))
    return failure();
  if (node.getFloat("scale", 1) != 1)
    return builder.error() << "a scale other than 1 is not supported";
  Expr turned = node[2].shape[1] * 2;
  FailureOr<Tensor> x = node[0];
  if (x->getRank() == 3) {
    FailureOr<Expr> heads = Expr(node.getInt("num_heads", 0));
    if (*heads == 0)
      heads = builder.sizes.divide(x->shape[2], max(turned, 1), "features");
    if (failed(heads))
      return failure();
    x = splitHeads(builder, node[0], *heads, "input");
    if (failed(x))
      return failure();
  }
  int64_t stated = node.getInt("rotary_embedding_dim", 0);
  if (failed(builder.sizes.requireEqual(turned,
                                        stated ? stated : x->shape[kWidth],
                                        "twice the last size of cos_cache")))
    return failure();
  Tensor positions = node[1];
  if (positions.getRank() == 1) {
    if (failed(requireShape(builder, positions, Expr(1), "position_ids")))
      return failure();
    positions = countFrom(builder, expand(builder, positions, x->shape[kBatch]),
                          x->shape[kToken]);
  }
  x = rotate(builder, *x, positions, node[2], node[3],
             node.getInt("interleaved", 0));
  if (failed(x))
    return failure();
  return node.yield(node[0].getRank() == 3 ? mergeHeads(builder, *x) : *x);
}

} // namespace

FailureOr<Tensor> rotate(Builder &builder, const Tensor &x,
                         const Tensor &positions, const Tensor &cosines,
                         const Tensor &sines, bool isInterleaved) {
  if (failed(checkRank(builder, cosines, "cos_cache", 2, 2)) ||
      failed(requireShape(builder, sines, cosines.shape, "sin_cache")) ||
      failed(requireShape(builder, positions,
                          {x.shape[kBatch], x.shape[kToken]}, "position_ids")))
    return failure();
  Expr pairs = cosines.shape[1];
  if (failed(builder.sizes.require(between(1, pairs * 2, x.shape[kWidth]),
                                   "cos_cache has {} angles for a head of {}",
                                   {pairs, x.shape[kWidth]})))
    return failure();
  return generate(
      builder, x.shape, x.type,
      {access(x), access(positions, {kBatch, kToken})}, [&](Body &in) {
        Scalars at = in.indices(loopRange(0, 4));
        Scalar half = in.size(pairs), own = at[kWidth].min(half * 2 - 1);
        Scalar isFirst = isInterleaved ? (own & 1).equals(0) : own < half;
        Scalar distance = isInterleaved ? own.like(1) : half;
        Scalar isTurned = at[kWidth].equals(own);
        at[kWidth] = isFirst.select(own + distance, own - distance);
        Scalars angle = {
            in.checkIndex(in[1], cosines.shape[0], /*wraps=*/false),
            isInterleaved ? own / 2 : own.min(at[kWidth])};
        Scalar across = in.read(x, at).widen() * in.read(sines, angle).widen();
        return isTurned.select(in[0].widen() * in.read(cosines, angle).widen() +
                                   isFirst.select(-across, across),
                               in[0].widen());
      });
}

Tensor countFrom(Builder &builder, const Tensor &starts, const Expr &tokens) {
  Type i64 = builder.ir.getI64Type();
  return generate(
      builder, {starts.shape[0], tokens}, i64, access(starts),
      [&](Body &in) { return in[0].to(i64) + in.index(1).to(i64); });
}

void addRotaryEmbedding(LoweringTable &table) {
  table["com.microsoft.RotaryEmbedding"] = lowerRotaryEmbedding;
}

} // namespace tercet::frontend
