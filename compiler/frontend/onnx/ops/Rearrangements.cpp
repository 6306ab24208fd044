// Operators that permute, repeat or mask elements.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

LogicalResult lowerTranspose(Builder &builder, Node &node) {
  auto axes = llvm::to_vector(llvm::seq<int64_t>(node[0].getRank()));
  std::vector<int64_t> permutation =
      node.getInts("perm", {axes.rbegin(), axes.rend()});
  if (!std::ranges::is_permutation(permutation, axes))
    return builder.error() << "perm [" << ArrayRef(permutation)
                           << "] is not a permutation of " << axes.size()
                           << " axes";
  return node.yield(transpose(builder, node[0],
                              Loops(permutation.begin(), permutation.end())));
}

LogicalResult lowerExpand(Builder &builder, Node &node) {
  FailureOr<Exprs> shape = builder.readSizes(node[1], "the shape");
  if (succeeded(shape))
    shape = broadcastShapes(builder, node[0].shape, *shape);
  if (failed(shape))
    return failure();
  return node.yield(expand(builder, node[0], *shape));
}

LogicalResult lowerTile(Builder &builder, Node &node) {
  Tensor result = node[0];
  FailureOr<Exprs> repeats = builder.readSizes(node[1], "repeats");
  if (failed(repeats))
    return failure();
  if (repeats->size() != result.getRank())
    return builder.error() << "repeats has " << repeats->size()
                           << " entries; expected " << result.getRank();
  for (auto [axis, count] : llvm::enumerate(*repeats)) {
    Exprs tiled = result.shape, split = result.shape;
    tiled[axis] = tiled[axis] * count;
    if (count == 1 || result.shape[axis] == 1) {
      result = expand(builder, result, tiled);
      continue;
    }
    split.insert(split.begin() + axis, 1);
    result = reshape(builder, result, split);
    split[axis] = count;
    result = reshape(builder, expand(builder, result, split), tiled);
  }
  return node.yield(result);
}

FailureOr<Expr> getBlockSize(Builder &builder, const Node &node) {
  if (failed(checkRank(builder, node[0], "the input", 4, 4)))
    return failure();
  int64_t size = node.getInt("blocksize", 0);
  if (size < 1)
    return builder.error() << "blocksize is " << size
                           << "; expected at least 1";
  return Expr(size);
}

LogicalResult lowerDepthToSpace(Builder &builder, Node &node) {
  FailureOr<Expr> block = getBlockSize(builder, node);
  FailureOr<StringRef> mode = getChoice(builder, node, "mode", {"DCR", "CRD"});
  if (failed(block) || failed(mode))
    return failure();
  const Exprs &shape = node[0].shape;
  const Expr &n = shape[0], &h = shape[2], &w = shape[3], &b = *block;
  FailureOr<Expr> c = builder.sizes.divide(shape[1], b * b, "channels");
  if (failed(c))
    return failure();
  Tensor blocks =
      *mode == "DCR"
          ? transpose(builder, reshape(builder, node[0], {n, b, b, *c, h, w}),
                      {0, 3, 4, 1, 5, 2})
          : transpose(builder, reshape(builder, node[0], {n, *c, b, b, h, w}),
                      {0, 1, 4, 2, 5, 3});
  return node.yield(reshape(builder, blocks, {n, *c, h * b, w * b}));
}

LogicalResult lowerSpaceToDepth(Builder &builder, Node &node) {
  FailureOr<Expr> block = getBlockSize(builder, node);
  if (failed(block))
    return failure();
  const Exprs &shape = node[0].shape;
  const Expr &n = shape[0], &c = shape[1], &b = *block;
  FailureOr<Expr> h = builder.sizes.divide(shape[2], b, "rows");
  FailureOr<Expr> w = builder.sizes.divide(shape[3], b, "columns");
  if (failed(h) || failed(w))
    return failure();
  Tensor blocks =
      transpose(builder, reshape(builder, node[0], {n, c, *h, b, *w, b}),
                {0, 3, 5, 1, 2, 4});
  return node.yield(reshape(builder, blocks, {n, c * b * b, *h, *w}));
}

LogicalResult lowerTrilu(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<Expr> k =
      node.find(1) ? builder.readInteger(node[1], "k") : Expr(0);
  if (failed(k) || failed(checkRank(builder, x, "the input", 2, kMaxRank)))
    return failure();
  return node.yield(
      generate(builder, x.shape, x.type, access(x), [&](Body &in) {
        Scalar diagonal = in.index(x.getRank() - 1) - in.index(x.getRank() - 2);
        Scalar isKept = node.getInt("upper", 1) ? diagonal >= in.size(*k)
                                                : diagonal <= in.size(*k);
        return isKept.select(in[0], 0.0);
      }));
}

} // namespace

void addRearrangements(LoweringTable &table) {
  table["DepthToSpace"] = lowerDepthToSpace;
  table["Expand"] = lowerExpand;
  table["SpaceToDepth"] = lowerSpaceToDepth;
  table["Tile"] = lowerTile;
  table["Transpose"] = lowerTranspose;
  table["Trilu"] = lowerTrilu;
}

} // namespace tercet::frontend
