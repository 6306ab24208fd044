#include "compiler/frontend/stablehlo/Padding.h"

#include "compiler/frontend/builder/Views.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {

Padding Padding::read(OpReader &op, StringRef dilations, unsigned rank) {
  Padding padding;
  padding.setEnds(toExprs(
      op.getIntegers("padding", size_t{2} * rank, 0, -(int64_t{1} << 48))));
  for (int64_t dilation : op.getIntegers(dilations, rank, 1, 1))
    padding.interior.push_back(dilation - 1);
  return padding;
}

void Padding::setEnds(ArrayRef<Expr> pairs) {
  low.clear();
  high.clear();
  for (auto [i, amount] : llvm::enumerate(pairs))
    (i % 2 == 0 ? low : high).push_back(amount);
}

Expr Padding::getSize(unsigned axis, const Expr &size) const {
  return low[axis] + size + max(size - 1, 0) * interior[axis] + high[axis];
}

Tensor Padding::apply(Builder &builder, const Tensor &x,
                      const Scalar &value) const {
  Exprs shape, filler, none(x.getRank(), 0);
  bool isPlain = true;
  for (auto [axis, size] : llvm::enumerate(x.shape)) {
    shape.push_back(builder.sizes.settle(max(getSize(axis, size), 0)));
    filler.push_back(equal(size, 0));
    isPlain &= builder.sizes.proves(both(
        equal(interior[axis], 0), lessEqual(0, min(low[axis], high[axis]))));
  }
  if (isPlain)
    return pad(builder, x, low, high, value);
  // There must be an element to read, even where it is not chosen.
  Tensor readable =
      pad(builder, x, none, builder.sizes.simplify(filler), value);
  return generate(builder, shape, x.type, {}, [&](Body &in) {
    Scalars position;
    Scalar isElement = Scalar::constant(in.ir, in.ir.getI1Type(), 1);
    for (auto [axis, size] : llvm::enumerate(x.shape)) {
      Scalar offset = in.index(axis) - in.size(low[axis]),
             step = in.size(interior[axis] + 1), index = offset / step;
      Scalar isHit =
          (offset >= 0) & (index < in.size(size)) & (offset % step).equals(0);
      bool isWhole = low[axis] == 0 && high[axis] == 0 && interior[axis] == 0;
      isElement = isWhole ? isElement : isElement & isHit;
      position.push_back(isWhole ? index : isHit.select(index, 0));
    }
    return isElement.select(in.read(readable, position), value);
  });
}

Expr countWindows(const Expr &length, const Expr &size, int64_t stride,
                  int64_t dilation) {
  Expr span = max((size - 1) * dilation + 1, 0);
  return max(floorDiv(length - span, stride) + 1, 0) * less(0, length);
}

} // namespace tercet::frontend::stablehlo
