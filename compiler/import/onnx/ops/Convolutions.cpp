// Convolutions, in ONNX's own channels-first layout.

#include "compiler/import/onnx/emit/Views.h"
#include "compiler/import/onnx/ops/Window.h"
#include "compiler/ir/Program.h"
#include "compiler/import/onnx/ops/Lowerings.h"


using namespace mlir;

namespace tercet::onnx_import {
namespace {

LogicalResult checkOperands(Builder &builder, const Node &node) {
  const Tensor &x = node[0], &w = node[1];
  if (failed(checkRank(builder, x, "X", 3, kMaxRank)) ||
      failed(checkRank(builder, w, "W", x.getRank(), x.getRank())))
    return failure();
  if (int64_t groups = node.getInt("group", 1); groups < 1)
    return builder.error() << "group is " << groups << "; expected at least 1";
  if (!node.findAttribute<std::vector<int64_t>>("kernel_shape"))
    return success();
  auto kernel = getWindowInts(builder, node, "kernel_shape", w.getRank() - 2, 1);
  if (failed(kernel))
    return failure();
  for (auto [actual, expected] :
       llvm::zip_equal(ArrayRef(w.shape).drop_front(2), *kernel))
    if (failed(builder.sizes.requireEqual(actual, expected, "a size of W")))
      return failure();
  return success();
}

Tensor splitDimension(Builder &builder, const Tensor &tensor, unsigned axis,
                      int64_t groups, const Expr &each) {
  Exprs shape = tensor.shape;
  shape[axis] = each;
  shape.insert(shape.begin() + axis, groups);
  return reshape(builder, tensor, shape);
}

/// Convolves an input that is already padded with weights of the shape
/// [groups * filters, channels, kernel...], and adds the node's bias.
FailureOr<Tensor> convolve(Builder &builder, const Node &node, Tensor input,
                           Tensor weights, const Window &window) {
  int64_t groups = node.getInt("group", 1);
  Expr batch = input.shape[0], channels = weights.shape[1];
  Exprs shape{batch, weights.shape[0]};
  llvm::append_range(shape, window.output);
  FailureOr<Expr> filters = builder.sizes.divide(shape[1], groups, "filters");
  if (failed(filters))
    return failure();

  // The loops are: batch, [group,] filter, output..., channel, kernel...
  Exprs extents{batch};
  Loops inputLoops{0};
  if (groups > 1) {
    input = splitDimension(builder, input, 1, groups, channels);
    weights = splitDimension(builder, weights, 0, groups, *filters);
    extents.push_back(groups);
    inputLoops.push_back(1);
  }
  extents.push_back(*filters);
  unsigned outputLoop = extents.size();
  llvm::append_range(extents, window.output);
  unsigned channelLoop = extents.size();
  extents.push_back(channels);
  llvm::append_range(extents, window.kernel);

  inputLoops.push_back(channelLoop);
  Access patches = access(input, inputLoops);
  window.appendIndices(patches, outputLoop, channelLoop + 1);
  Loops weightLoops = loopRange(1, outputLoop);
  llvm::append_range(weightLoops, loopRange(channelLoop, extents.size()));
  Tensor sums = reshape(
      builder,
      reduce(builder, extents, loopRange(0, channelLoop), Combiner::Sum,
             getWideType(input.type), {patches, access(weights, weightLoops)},
             [](Body &x) { return x[0].widen() * x[1].widen(); }),
      shape);

  const Tensor *bias = node.find(2);
  if (!bias)
    return convert(builder, sums, input.type);
  if (failed(checkRank(builder, *bias, "B", 1, 1)) ||
      failed(builder.sizes.requireEqual(bias->shape[0], shape[1],
                                        "the length of B")))
    return failure();
  return generate(builder, shape, input.type, {access(sums), access(*bias, 1)},
                  [](Body &x) { return x[0] + x[1].widen(); });
}

LogicalResult lowerConv(Builder &builder, Node &node) {
  const Tensor &x = node[0], &w = node[1];
  if (failed(checkOperands(builder, node)) ||
      failed(builder.sizes.requireEqual(x.shape[1],
                                        w.shape[1] * node.getInt("group", 1),
                                        "the number of channels of X")))
    return failure();
  FailureOr<Window> window =
      Window::read(builder, node, ArrayRef(w.shape).drop_front(2));
  if (failed(window))
    return failure();
  Tensor padded =
      window->padInput(builder, x, Scalar::constant(builder.ir, x.type, 0));
  return node.yield(convolve(builder, node, padded, w, *window));
}

} // namespace

void addConvolutions(LoweringTable &table) { table["Conv"] = lowerConv; }

} // namespace tercet::onnx_import
