// Convolutions, in ONNX's own channels-first layout.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/frontend/onnx/ops/Window.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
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
  auto kernel =
      getWindowInts(builder, node, "kernel_shape", w.getRank() - 2, 1);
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
/// [groups * filters, channels, kernel...]. The sums are wide.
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
  return reshape(builder,
                 reduce(builder, extents, loopRange(0, channelLoop),
                        Combiner::Sum, getWideType(input.type),
                        {patches, access(weights, weightLoops)},
                        [](Body &x) { return x[0].widen() * x[1].widen(); }),
                 shape);
}

FailureOr<Tensor> addBias(Builder &builder, const Node &node,
                          const Tensor &sums) {
  const Tensor *bias = node.find(2);
  if (!bias)
    return convert(builder, sums, node[0].type);
  if (failed(checkRank(builder, *bias, "B", 1, 1)) ||
      failed(builder.sizes.requireEqual(bias->shape[0], sums.shape[1],
                                        "the length of B")))
    return failure();
  return generate(builder, sums.shape, node[0].type,
                  {access(sums), access(*bias, 1)},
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
  FailureOr<Tensor> sums = convolve(builder, node, padded, w, *window);
  return failed(sums) ? failure() : node.yield(addBias(builder, node, *sums));
}

/// A transposed convolution as a plain one, with unit strides. Where the stride
/// divides the kernel, each place within a stride is a phase with filters of
/// its own. Elsewhere, zeros go between the elements of the input.
struct Transposition {
  /// Its `padBefore` may be negative.
  Window window;
  /// The distance between the input's elements, and the count of phases.
  std::vector<int64_t> gaps, phases;
  /// The part of the interleaved phases that is the result.
  Exprs starts, sizes;
};

FailureOr<Transposition> readTransposition(Builder &builder, const Node &node) {
  size_t rank = node[0].getRank() - 2;
  auto strides = getWindowInts(builder, node, "strides", rank, 1);
  auto dilations = getWindowInts(builder, node, "dilations", rank, 1);
  auto pads = getWindowInts(builder, node, "pads", 2 * rank, 0);
  auto extra = getWindowInts(builder, node, "output_padding", rank, 0);
  auto given = getWindowInts(builder, node, "output_shape", rank, 0);
  FailureOr<StringRef> autoPad = getAutoPad(builder, node);
  if (failed(strides) || failed(dilations) || failed(pads) || failed(extra) ||
      failed(given) || failed(autoPad))
    return failure();
  bool hasShape = node.attributes.contains("output_shape");
  Transposition plan{.window = {.strides = std::vector<int64_t>(rank, 1),
                                .dilations = *dilations}};
  for (size_t i = 0; i < rank; ++i) {
    const Expr &size = node[0].shape[2 + i], &kernel = node[1].shape[2 + i];
    int64_t stride = (*strides)[i], dilation = (*dilations)[i];
    Expr full = (size - 1) * stride + (*extra)[i] + (kernel - 1) * dilation + 1;
    Expr cropped = (*pads)[i], output = full - cropped - (*pads)[rank + i];
    if (hasShape || autoPad->starts_with("SAME")) {
      output = hasShape ? (*given)[i] : size * stride;
      cropped = floorDiv(max(full - output, 0) + (*autoPad != "SAME_UPPER"), 2);
    }
    if (failed(builder.sizes.require(both(less(0, size), less(0, kernel)),
                                     "X or W has an empty spatial axis")) ||
        failed(builder.sizes.require(
            less(0, output), "the pads leave an output size of {}", output)))
      return failure();
    bool divides =
        dilation == 1 && kernel.getInt64() && *kernel.getInt64() % stride == 0;
    int64_t phases = divides ? stride : 1;
    Expr taps = floorDiv(kernel, phases), skipped = floorDiv(cropped, phases);
    plan.gaps.push_back(stride / phases);
    plan.phases.push_back(phases);
    plan.starts.push_back(cropped - skipped * phases);
    plan.sizes.push_back(output);
    plan.window.kernel.push_back(taps);
    plan.window.output.push_back(ceilDiv(plan.starts.back() + output, phases));
    plan.window.padBefore.push_back((taps - 1) * dilation - skipped);
  }
  return plan;
}

/// Puts zeros between and around the elements of `x`.
Tensor spread(Builder &builder, const Tensor &x, const Window &window,
              ArrayRef<int64_t> strides) {
  Exprs shape{x.shape[0], x.shape[1]};
  for (size_t i = 0; i < strides.size(); ++i)
    shape.push_back(window.output[i] +
                    (window.kernel[i] - 1) * window.dilations[i]);
  return generate(builder, shape, x.type, {}, [&](Body &body) {
    Scalars position = body.indices(loopRange(0, shape.size()));
    Scalar exists = Scalar::constant(body.ir, body.ir.getI1Type(), 1);
    for (size_t i = 0; i < strides.size(); ++i) {
      Scalar stride = body.size(strides[i]), &index = position[2 + i];
      Scalar offset = index - body.size(window.padBefore[i]);
      index = (offset / stride).min(body.size(x.shape[2 + i] - 1)).max(0);
      exists = exists & (index * stride).equals(offset);
    }
    return exists.select(body.read(x, position), 0);
  });
}

/// Gives [groups * phases * filters, channels, taps...], with the taps
/// reversed.
Tensor flip(Builder &builder, const Tensor &w, int64_t groups,
            const Expr &channels, const Transposition &plan) {
  Exprs split{groups, channels, w.shape[1]},
      shape{w.shape[1] * groups, channels};
  Loops order{0}, tapAxes;
  for (auto [taps, phases] : llvm::zip_equal(plan.window.kernel, plan.phases)) {
    tapAxes.push_back(split.size());
    order.push_back(split.size() + 1);
    split.append({taps, phases});
    shape.front() = shape.front() * phases;
    shape.push_back(taps);
  }
  order.append({2, 1});
  order.append(tapAxes);
  Tensor parts = reshape(builder, w, split);
  for (unsigned axis : tapAxes)
    parts = reverse(builder, parts, axis);
  return reshape(builder, transpose(builder, parts, order), shape);
}

/// From [batch, groups * phases * filters, output...].
Tensor interleave(Builder &builder, const Tensor &sums, int64_t groups,
                  const Expr &filters, const Transposition &plan) {
  unsigned rank = plan.phases.size();
  Exprs split{sums.shape[0], groups}, shape{sums.shape[0], filters * groups};
  llvm::append_range(split, plan.phases);
  split.push_back(filters);
  split.append(plan.window.output);
  Loops order{0, 1, 2 + rank};
  for (unsigned i = 0; i < rank; ++i) {
    order.append({3 + rank + i, 2 + i});
    shape.push_back(plan.window.output[i] * plan.phases[i]);
  }
  Tensor whole = reshape(
      builder, transpose(builder, reshape(builder, sums, split), order), shape);
  Slice kept(whole);
  llvm::copy(plan.starts, kept.starts.begin() + 2);
  llvm::copy(plan.sizes, kept.sizes.begin() + 2);
  return extractSlice(builder, whole, kept);
}

LogicalResult lowerConvTranspose(Builder &builder, Node &node) {
  const Tensor &x = node[0], &w = node[1];
  if (failed(checkOperands(builder, node)) ||
      failed(builder.sizes.requireEqual(x.shape[1], w.shape[0],
                                        "the number of channels of X")))
    return failure();
  int64_t groups = node.getInt("group", 1);
  FailureOr<Expr> channels =
      builder.sizes.divide(w.shape[0], groups, "channels");
  FailureOr<Transposition> plan = readTransposition(builder, node);
  if (failed(channels) || failed(plan))
    return failure();
  Tensor input = spread(builder, x, plan->window, plan->gaps);
  FailureOr<Tensor> sums =
      convolve(builder, node, input, flip(builder, w, groups, *channels, *plan),
               plan->window);
  if (failed(sums))
    return failure();
  return node.yield(addBias(
      builder, node, interleave(builder, *sums, groups, w.shape[1], *plan)));
}

} // namespace

void addConvolutions(LoweringTable &table) {
  table["Conv"] = lowerConv;
  table["ConvTranspose"] = lowerConvTranspose;
}

} // namespace tercet::frontend
