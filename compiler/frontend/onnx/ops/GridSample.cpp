// Sampling an image at positions that are data, and a grid of such positions.

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// One of the pixels along an axis that a position falls between.
struct Tap {
  Scalar index, weight, isInside;
};
using Taps = SmallVector<Tap, 4>;

struct Sampler {
  StringRef mode, padding;
  bool alignsCorners;

  /// Brings an index into the image, as the padding says.
  Scalar confine(const Scalar &index, const Scalar &size) const {
    if (padding != "reflection")
      return index.max(0).min(size - 1);
    Scalar period = (alignsCorners ? size - 1 : size) * 2;
    Scalar phase = (index % period + period) % period;
    return (phase < size).select(phase, period - phase - !alignsCorners);
  }

  /// Of the pixels from the one before `fraction`'s on, if there are four.
  Scalars weigh(const Scalar &fraction) const {
    Scalar rest = fraction.like(1) - fraction;
    if (mode == "nearest")
      return {fraction.like(1)};
    if (mode.ends_with("linear"))
      return {rest, fraction};
    constexpr double kA = -0.75;
    auto near = [](const Scalar &x) {
      return (x * (kA + 2) - (kA + 3)) * x * x + 1;
    };
    auto far = [](const Scalar &x) { return (((x - 5) * x + 8) * x - 4) * kA; };
    return {far(fraction + 1), near(fraction), near(rest), far(rest + 1)};
  }

  /// `position` is -1 at one edge and 1 at the other.
  Taps findTaps(const Scalar &position, const Scalar &size) const {
    Scalar length = size.to(position.getType());
    Scalar pixel = alignsCorners ? (position + 1) / 2 * (length - 1)
                                 : ((position + 1) * length - 1) / 2;
    Scalar whole = mode == "nearest" ? pixel.apply<math::RoundEvenOp>()
                                     : pixel.apply<math::FloorOp>();
    Scalars weights = weigh(pixel - whole);
    constexpr double kFar = 0x1p40;
    Scalar first =
        whole.to(size.getType()).max(-kFar).min(kFar) - (weights.size() == 4);
    Taps taps;
    for (auto [offset, weight] : llvm::enumerate(weights)) {
      Scalar index = first + offset;
      taps.push_back(
          {confine(index, size), weight, (index >= 0) & (index < size)});
    }
    return taps;
  }

  /// Interpolates along each of `axes`, which follow those of `at`.
  Scalar blend(Body &in, const Tensor &image, Scalars &at,
               ArrayRef<Taps> axes) const {
    if (axes.empty())
      return in.read(image, at).widen();
    std::optional<Scalar> sum;
    for (const Tap &tap : axes.front()) {
      at.push_back(tap.index);
      Scalar term = blend(in, image, at, axes.drop_front());
      at.pop_back();
      if (padding == "zeros")
        term = tap.isInside.select(term, 0);
      if (mode != "nearest")
        term = term * tap.weight.to(term.getType());
      sum = sum ? *sum + term : term;
    }
    return *sum;
  }
};

LogicalResult lowerGridSample(Builder &builder, Node &node) {
  const Tensor &image = node[0], &grid = node[1];
  // The first version's names have the "bi".
  FailureOr<StringRef> mode =
      getChoice(builder, node, "mode",
                {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  FailureOr<StringRef> padding = getChoice(builder, node, "padding_mode",
                                           {"zeros", "border", "reflection"});
  unsigned rank = image.getRank();
  if (failed(mode) || failed(padding) ||
      failed(checkRank(builder, image, "X", 3, 5)) ||
      failed(checkRank(builder, grid, "grid", rank, rank)) ||
      failed(builder.sizes.requireEqual(grid.shape[0], image.shape[0],
                                        "the batch of grid")) ||
      failed(builder.sizes.requireEqual(grid.shape.back(), rank - 2,
                                        "the last size of grid")))
    return failure();
  if (*mode != "nearest" && !isa<FloatType>(image.type))
    return builder.error() << "only floats can be interpolated";
  for (const Expr &size : ArrayRef(image.shape).drop_front(2))
    if (failed(
            builder.sizes.require(less(0, size), "X has no pixels to sample")))
      return failure();

  Sampler sampler{*mode, *padding, node.getInt("align_corners", 0) != 0};
  Exprs shape(image.shape.begin(), image.shape.begin() + 2);
  shape.append(grid.shape.begin() + 1, grid.shape.end() - 1);
  Loops place = loopRange(1, rank);
  place.front() = 0;
  // A position lists the last axis first.
  SmallVector<Access, 3> coordinates;
  for (unsigned axis = rank - 2; axis-- > 0;) {
    Access &each = coordinates.emplace_back(access(grid, place));
    each.indices.push_back(builder.ir.getAffineConstantExpr(axis));
  }
  return node.yield(
      generate(builder, shape, image.type, coordinates, [&](Body &in) {
        SmallVector<Taps, 3> axes;
        for (unsigned axis = 2; axis < rank; ++axis)
          axes.push_back(sampler.findTaps(in[axis - 2].widen(),
                                          in.size(image.shape[axis])));
        Scalars at = in.indices({0, 1});
        return sampler.blend(in, image, at, axes);
      }));
}

LogicalResult lowerAffineGrid(Builder &builder, Node &node) {
  const Tensor &theta = node[0];
  FailureOr<Exprs> sizes = builder.readSizes(node[1], "size");
  if (failed(sizes))
    return failure();
  if (sizes->size() != 4 && sizes->size() != 5)
    return builder.error() << "size has " << sizes->size()
                           << " entries; expected 4 or 5";
  unsigned axes = sizes->size() - 2;
  if (failed(requireShape(builder, theta, {sizes->front(), axes, axes + 1},
                          "theta")))
    return failure();
  Exprs shape = *sizes;
  shape.erase(shape.begin() + 1);
  shape.push_back(axes);
  bool alignsCorners = node.getInt("align_corners", 0);
  return node.yield(generate(builder, shape, theta.type, {}, [&](Body &in) {
    auto readTheta = [&](unsigned column) {
      return in.read(theta, {in.index(0), in.index(axes + 1), in.size(column)})
          .widen();
    };
    // The columns take the last axis first, and end with the offset.
    Scalar sum = readTheta(axes);
    for (unsigned column = 0; column < axes; ++column) {
      Scalar size = in.size(shape[axes - column]);
      Scalar fromCentre = in.index(axes - column) * 2 + 1 - size;
      Scalar extent = alignsCorners ? (size - 1).max(1) : size;
      sum = sum + fromCentre.to(sum.getType()) / extent.to(sum.getType()) *
                      readTheta(column);
    }
    return sum;
  }));
}

} // namespace

void addGridSample(LoweringTable &table) {
  table["AffineGrid"] = lowerAffineGrid;
  table["GridSample"] = lowerGridSample;
}

} // namespace tercet::frontend
