// Operators that move the patches of an image: Col2Im, MaxUnpool and
// DeformConv.

#include "compiler/frontend/builder/Scatter.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/frontend/onnx/ops/Window.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Of an image that `node` has no input for.
FailureOr<Window> readWindow(Builder &builder, const Node &node,
                             ArrayRef<Expr> image, ArrayRef<Expr> kernel) {
  Tensor input{.shape = {1, 1}};
  llvm::append_range(input.shape, image);
  return Window::read(
      builder, Node{.inputs = {input}, .attributes = node.attributes}, kernel);
}

/// Each element of the image gathers from the blocks that cover it.
LogicalResult lowerCol2Im(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<Exprs> image = builder.readSizes(node[1], "image_shape"),
                   block = builder.readSizes(node[2], "block_shape");
  if (failed(image) || failed(block) ||
      failed(checkRank(builder, x, "input", 3, 3)))
    return failure();
  unsigned rank = image->size();
  if (rank != block->size() || rank < 1 || 2 * rank + 2 > kMaxRank)
    return builder.error() << "image_shape and block_shape must have as many "
                              "entries, from 1 to "
                           << kMaxRank / 2 - 1;
  FailureOr<Window> window = readWindow(builder, node, *image, *block);
  if (failed(window))
    return failure();
  FailureOr<Expr> channels =
      builder.sizes.divide(x.shape[1], symbolic::product(*block), "rows");
  if (failed(channels) || failed(builder.sizes.requireEqual(
                              x.shape[2], symbolic::product(window->output),
                              "the number of blocks")))
    return failure();
  Exprs extents = {x.shape[0], *channels};
  extents.append(*image);
  extents.append(*block);
  Tensor sums = reduce(
      builder, extents, loopRange(0, rank + 2), Combiner::Sum,
      getWideType(x.type), {}, [&](Body &in) {
        Scalar row = in.index(1), column = in.size(0),
               isCovered = Scalar::constant(in.ir, in.ir.getI1Type(), 1);
        for (unsigned i = 0; i < rank; ++i) {
          Scalar tap = in.index(2 + rank + i),
                 count = in.size(window->output[i]);
          Scalar start = in.index(2 + i) + in.size(window->padBefore[i]) -
                         tap * window->dilations[i],
                 which = start / window->strides[i];
          isCovered = isCovered & (start >= 0) & (which < count) &
                      (start % window->strides[i]).equals(0);
          row = row * in.size((*block)[i]) + tap;
          column = column * count + which;
        }
        return isCovered.select(
            in.read(x, {in.index(0), row, isCovered.select(column, 0)}).widen(),
            0);
      });
  return node.yield(convert(builder, sums, x.type));
}

/// Indices count in the result's shape, as MaxPool gives them. ONNX's evaluator
/// counts them in the default shape instead. Where the two shapes differ, an
/// index must therefore lie in its own window, as only one of MaxPool's does.
LogicalResult lowerMaxUnpool(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  if (failed(checkRank(builder, x, "X", 3, kMaxRank)) ||
      failed(requireShape(builder, node[1], x.shape, "I")))
    return failure();
  unsigned rank = x.getRank() - 2;
  auto kernel = getWindowInts(builder, node, "kernel_shape", rank, 1),
       strides = getWindowInts(builder, node, "strides", rank, 1),
       pads = getWindowInts(builder, node, "pads", size_t{2} * rank, 0);
  if (failed(kernel) || failed(strides) || failed(pads))
    return failure();
  Exprs usual = x.shape;
  for (unsigned i = 0; i < rank; ++i)
    usual[2 + i] = max((usual[2 + i] - 1) * (*strides)[i] + (*kernel)[i] -
                           (*pads)[i] - (*pads)[rank + i],
                       0);
  FailureOr<Exprs> shape =
      node.find(2) ? builder.readSizes(node[2], "output_shape") : usual;
  if (failed(shape) ||
      failed(checkRank(builder, x, "X", shape->size(), shape->size())))
    return failure();
  Expr size = symbolic::product(*shape), count = symbolic::product(x.shape),
       isUsual = 1;
  for (auto [given, other] : llvm::zip_equal(*shape, usual))
    isUsual = both(isUsual, equal(given, other));

  Tensor strays =
      reduce(builder, x.shape, {}, Combiner::Max, builder.ir.getI1Type(),
             access(node[1]), [&](Body &in) {
               Scalar rest = in[0].to(in.ir.getIndexType()),
                      isStray = Scalar::constant(in.ir, in.ir.getI1Type(), 0);
               for (unsigned i = rank; i-- > 0;) {
                 Scalar length = in.size((*shape)[2 + i]),
                        tap = rest % length + (*pads)[i] -
                              in.index(2 + i) * (*strides)[i];
                 isStray = isStray | (tap < 0) | (tap >= (*kernel)[i]);
                 rest = rest / length;
               }
               return isStray;
             });
  FailureOr<Expr> hasStray = builder.readInteger(strays, "the flag");
  if (failed(hasStray) ||
      failed(builder.sizes.require(
          either(isUsual, negation(*hasStray)),
          "an index lies outside its window, if it counts in output_shape")))
    return failure();
  Tensor places =
      generate(builder, x.shape, node[1].type, access(node[1]), [&](Body &in) {
        return in.checkIndex(in[0], size, /*wraps=*/false);
      });
  Scatter scatter{
      builder.createFilled(size, Scalar::constant(builder.ir, x.type, 0)),
      reshape(builder, places, {count, 1}),
      reshape(builder, x, count),
      {0},
      {0},
      {-1}};
  return node.yield(reshape(builder, scatter.build(builder), *shape));
}

/// Interpolates between the corners around `place`, of which those outside the
/// image are 0. `position` starts as the batch and the channel.
Scalar interpolate(Body &in, const Tensor &x, ArrayRef<Scalar> place,
                   Scalars position) {
  if (place.empty())
    return in.read(x, position).widen();
  Scalar size = in.size(x.shape[position.size()]),
         low = place[0].apply<math::FloorOp>(), part = place[0] - low,
         total = part.like(0);
  for (int side : {0, 1}) {
    Scalar corner = low + side,
           isInside = (corner >= 0) & (corner < size.to(corner.getType()));
    position.push_back(
        isInside.select(corner, 0).to(size.getType()).min(size - 1));
    total = total +
            isInside.select(interpolate(in, x, place.drop_front(), position) *
                                (side ? part : part.like(1) - part),
                            0);
    position.pop_back();
  }
  return total;
}

/// Gives [batch, channel, tap, output...].
Tensor samplePatches(Builder &builder, const Node &node, const Window &window,
                     const Expr &channelsInGroup) {
  const Tensor &x = node[0], &offsets = node[2], *mask = node.find(4);
  unsigned rank = window.kernel.size();
  Expr taps = symbolic::product(window.kernel);
  Exprs shape = {x.shape[0], x.shape[1], taps};
  shape.append(window.output);
  return generate(builder, shape, getWideType(x.type), {}, [&](Body &in) {
    Scalar row =
        in.index(1) / in.size(channelsInGroup) * in.size(taps) + in.index(2);
    auto read = [&](const Tensor &tensor, const Scalar &channel) {
      Scalars position = {in.index(0), channel};
      position.append(in.indices(loopRange(3, 3 + rank)));
      return in.read(tensor, position).widen();
    };
    Scalars place;
    for (unsigned i = 0; i < rank; ++i) {
      Scalar tap = in.index(2) /
                   in.size(symbolic::product(
                       ArrayRef(window.kernel).drop_front(i + 1))) %
                   in.size(window.kernel[i]);
      Scalar usual = in.index(3 + i) * window.strides[i] +
                     tap * window.dilations[i] - in.size(window.padBefore[i]);
      Scalar offset = read(offsets, row * rank + i);
      place.push_back(usual.to(offset.getType()) + offset);
    }
    Scalar value = interpolate(in, x, place, in.indices({0, 1}));
    return mask ? value * read(*mask, row) : value;
  });
}

LogicalResult lowerDeformConv(Builder &builder, Node &node) {
  const Tensor &x = node[0], &w = node[1];
  if (failed(checkRank(builder, x, "X", 3, 5)) ||
      failed(checkRank(builder, w, "W", x.getRank(), x.getRank())))
    return failure();
  FailureOr<Window> window =
      Window::read(builder, node, ArrayRef(w.shape).drop_front(2));
  Expr groups = node.getInt("offset_group", 1);
  FailureOr<Expr> channelsInGroup =
      builder.sizes.divide(x.shape[1], groups, "channels");
  if (failed(window) || failed(channelsInGroup))
    return failure();
  Expr taps = symbolic::product(window->kernel);
  auto getShape = [&](const Expr &channels) {
    Exprs shape = {x.shape[0], channels};
    shape.append(window->output);
    return shape;
  };
  if (failed(requireShape(builder, node[2],
                          getShape(groups * taps * std::ssize(window->kernel)),
                          "offset")) ||
      (node.find(4) &&
       failed(requireShape(builder, node[4], getShape(groups * taps), "mask"))))
    return failure();
  // What is left is a convolution of single points.
  Tensor patches = samplePatches(builder, node, *window, *channelsInGroup);
  Exprs points(w.getRank(), 1);
  points[0] = w.shape[0];
  points[1] = w.shape[1] * taps;
  Tensors inputs = {
      reshape(builder, patches, getShape(x.shape[1] * taps)),
      convert(builder, reshape(builder, w, points), patches.type)};
  if (node.find(3))
    inputs.push_back(convert(builder, node[3], patches.type));
  FailureOr<Tensor> sums =
      lowerAs(builder, "Conv", inputs, {{"group", node.getInt("group", 1)}});
  return failed(sums) ? failure() : node.yield(convert(builder, *sums, x.type));
}

} // namespace

void addPatches(LoweringTable &table) {
  table["Col2Im"] = lowerCol2Im;
  table["DeformConv"] = lowerDeformConv;
  table["MaxUnpool"] = lowerMaxUnpool;
}

} // namespace tercet::frontend
