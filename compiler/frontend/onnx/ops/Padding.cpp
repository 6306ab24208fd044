// Pad. A negative amount crops, before anything is added.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Maps an index outside [0, size) to the one that it copies.
Scalar foldIndex(Body &body, StringRef mode, const Scalar &index,
                 const Expr &size) {
  if (mode == "edge")
    return index.max(0.0).min(body.size(size - 1));
  Scalar period = body.size(max(mode == "wrap" ? size : 2 * size - 2, 1));
  Scalar phase = (index % period + period) % period;
  return mode == "wrap" ? phase : phase.min(period - phase);
}

FailureOr<Tensor> padByCopying(Builder &builder, const Tensor &x,
                               StringRef mode, ArrayRef<Expr> before,
                               ArrayRef<Expr> after) {
  Exprs shape;
  for (auto [size, low, high] : llvm::zip_equal(x.shape, before, after)) {
    shape.push_back(builder.sizes.simplify(size + low + high));
    if (failed(builder.sizes.require(
            either(less(0, size), equal(low + high, 0)),
            "an empty axis can be padded only with a constant")))
      return failure();
  }
  return generate(builder, shape, x.type, {}, [&](Body &body) {
    Scalars position = body.indices(loopRange(0, shape.size()));
    for (auto [index, size, low, high] :
         llvm::zip_equal(position, x.shape, before, after))
      if (low != 0 || high != 0)
        index = foldIndex(body, mode, index - body.size(low), size);
    return body.read(x, position);
  });
}

LogicalResult lowerPad(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  unsigned rank = x.getRank();
  FailureOr<StringRef> mode =
      getChoice(builder, node, "mode", {"constant", "reflect", "edge", "wrap"});
  FailureOr<Exprs> pads = builder.readIntegers(node[1], "pads");
  FailureOr<Axes> axes = Axes::read(builder, node.find(3), rank, rank);
  if (failed(mode) || failed(pads) || failed(axes))
    return failure();
  size_t count = axes->size();
  if (pads->size() != 2 * count)
    return builder.error() << "pads has " << pads->size()
                           << " entries; expected " << 2 * count;

  Slice crop(x);
  Exprs before, after;
  for (unsigned axis = 0; axis < rank; ++axis) {
    Expr low = axes->lookUp(axis, ArrayRef(*pads).take_front(count), 0);
    Expr high = axes->lookUp(axis, ArrayRef(*pads).take_back(count), 0);
    crop.starts[axis] = -min(low, 0);
    Expr removed = -min(low, 0) - min(high, 0);
    if (failed(builder.sizes.require(lessEqual(removed, x.shape[axis]),
                                     "cannot crop {} from a size of {}",
                                     {removed, x.shape[axis]})))
      return failure();
    crop.sizes[axis] = x.shape[axis] - removed;
    before.push_back(max(low, 0));
    after.push_back(max(high, 0));
  }
  Tensor cropped = extractSlice(builder, x, crop);
  if (*mode != "constant")
    return node.yield(padByCopying(builder, cropped, *mode, before, after));
  FailureOr<Scalar> value = node.find(2)
                                ? builder.readScalar(node[2], "constant_value")
                                : Scalar::constant(builder.ir, x.type, 0);
  if (failed(value))
    return failure();
  return node.yield(pad(builder, cropped, before, after, *value));
}

} // namespace

void addPadding(LoweringTable &table) { table["Pad"] = lowerPad; }

} // namespace tercet::frontend
