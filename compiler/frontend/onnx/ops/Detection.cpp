// NonMaxSuppression and RoiAlign.

#include "compiler/frontend/builder/Repeat.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Compaction.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

struct Interval {
  Scalar low, high;
  Scalar getLength() const { return high - low; }
};

/// Along both axes.
std::array<Interval, 2> readBox(Body &in, const Node &node, const Scalar &box) {
  auto along = [&](int64_t axis) -> Interval {
    Scalar first = in.read(node[0], {in.index(0), box, in.size(axis)}),
           second = in.read(node[0], {in.index(0), box, in.size(axis + 2)});
    if (node.getInt("center_point_box", 0))
      return {first - second / 2, first + second / 2};
    return {first.min(second), first.max(second)};
  };
  return {along(0), along(1)};
}

Scalar overlapsTooMuch(const std::array<Interval, 2> &a,
                       const std::array<Interval, 2> &b, const Scalar &most) {
  auto getCommon = [&](int axis) {
    return a[axis].high.min(b[axis].high) - a[axis].low.max(b[axis].low);
  };
  Scalar height = getCommon(0), width = getCommon(1), common = height * width;
  Scalar either = a[0].getLength() * a[1].getLength() +
                  b[0].getLength() * b[1].getLength() - common;
  return (height > 0) & (width > 0) & (common / either > most);
}

/// For each image and class, the first of the best boxes that are left, or else
/// the number of boxes.
Tensor pickBest(Builder &builder, const Tensor &scores, const Tensor &left) {
  Tensor best = reduce(builder, scores.shape, {0, 1}, Combiner::Max,
                       scores.type, {access(left), access(scores)},
                       [](Body &in) { return in[0].select(in[1], -INFINITY); });
  return reduce(builder, scores.shape, {0, 1}, Combiner::Min,
                builder.ir.getI64Type(),
                {access(left), access(scores), access(best)}, [&](Body &in) {
                  return (in[0] & in[1].equals(in[2]))
                      .select(in.index(2), in.size(scores.shape[2]));
                });
}

/// All images and classes pick a box at once, until none has any left.
LogicalResult lowerNonMaxSuppression(Builder &builder, Node &node) {
  const Tensor &scores = node[1];
  Type i1 = builder.ir.getI1Type(), i64 = builder.ir.getI64Type();
  if (failed(checkRank(builder, scores, "scores", 3, 3)) ||
      failed(requireShape(builder, node[0],
                          {scores.shape[0], scores.shape[2], 4}, "boxes")))
    return failure();
  Expr classes = scores.shape[1], boxes = scores.shape[2];
  auto readThreshold = [&](unsigned input,
                           StringRef what) -> FailureOr<Scalar> {
    return node.find(input) ? builder.readScalar(node[input], what)
                            : Scalar::constant(builder.ir, scores.type, 0);
  };
  FailureOr<Expr> most =
      node.find(2) ? builder.readInteger(node[2], "max_output_boxes_per_class")
                   : Expr(0);
  FailureOr<Scalar> overlap = readThreshold(3, "iou_threshold"),
                    least = readThreshold(4, "score_threshold");
  if (failed(most) || failed(overlap) || failed(least))
    return failure();

  Tensor candidates =
      generate(builder, scores.shape, i1, access(scores), [&](Body &in) {
        return node.find(4) ? in[0] > *least : ~in[0].isNaN();
      });
  FailureOr<Turn> end = repeat(
      builder, min(*most, boxes), {{candidates}},
      [&](const Expr &, const Tensors &state) -> FailureOr<Turn> {
        Tensor picks = pickBest(builder, scores, state[0]);
        Tensor left = generate(
            builder, scores.shape, i1, {access(state[0]), access(picks)},
            [&](Body &in) {
              Scalar own = in.index(2),
                     best = in[1].to(own.getType()).min(in.size(boxes - 1));
              return in[0] & ~own.equals(best) &
                     ~overlapsTooMuch(readBox(in, node, best),
                                      readBox(in, node, own), *overlap);
            });
        FailureOr<Expr> anyLeft =
            builder.readInteger(reduce(builder, left.shape, {}, Combiner::Max,
                                       i1, access(left), firstInput),
                                "the flag");
        if (failed(anyLeft))
          return failure();
        return Turn{{left}, {picks}, *anyLeft};
      });
  if (failed(end))
    return failure();

  const Tensor &stack = end->stacked[0];
  Tensor picks = reshape(builder, transpose(builder, stack, {1, 2, 0}),
                         symbolic::product(stack.shape));
  FailureOr<Selection> found = selectNonZero(
      builder, generate(builder, picks.shape, i1, access(picks), [&](Body &in) {
        return in[0] < in.size(boxes).to(i64);
      }));
  if (failed(found))
    return failure();
  return node.yield(
      generate(builder, {found->indices.shape[0], 3}, i64,
               access(found->indices), [&](Body &in) {
                 Scalar field = in.index(1), place = in[0].to(field.getType()),
                        row = place / in.size(stack.shape[0]);
                 return field.equals(2).select(
                     in.read(picks, place),
                     field.equals(0)
                         .select(row / in.size(classes), row % in.size(classes))
                         .to(i64));
               }));
}

/// The loops are a region, a channel, a bin's two indices, and a sample's two.
class RoiAlign {
public:
  RoiAlign(Builder &builder, const Node &node, bool isHalfPixel)
      : builder(builder), node(node), x(node[0]), wide(getWideType(x.type)),
        isHalfPixel(isHalfPixel),
        bins{node.getInt("output_height", 1), node.getInt("output_width", 1)},
        ratio(node.getInt("sampling_ratio", 0)) {}

  FailureOr<Tensor> build(bool takesMaximum) {
    if (bins[0] < 1 || bins[1] < 1 || ratio < 0)
      return builder.error()
             << "output_height and output_width must be positive, and "
                "sampling_ratio must not be negative";
    Exprs extents = {node[1].shape[0], x.shape[1], bins[0], bins[1]};
    for (int axis : {0, 1}) {
      FailureOr<Expr> most = findMostSamples(axis);
      if (failed(most))
        return failure();
      extents.push_back(*most);
    }
    Combiner combiner = takesMaximum ? Combiner::Max : Combiner::Sum;
    Tensor totals = reduce(builder, extents, {0, 1, 2, 3}, combiner, wide, {},
                           [&](Body &in) { return sample(in, combiner); });
    return generate(
        builder, totals.shape, x.type, access(totals), [&](Body &in) {
          Scalar count = countSamples(in, 0) * countSamples(in, 1);
          return (count > 0).select(takesMaximum ? in[0] : in[0] / count, 0);
        });
  }

private:
  /// Where a region starts along an axis, and the length of its bins.
  std::pair<Scalar, Scalar> measure(Body &in, int axis) const {
    auto read = [&](int64_t column) {
      return in.read(node[1], {in.index(0), in.size(column)}).widen() *
                 node.getFloat("spatial_scale", 1) -
             (isHalfPixel ? 0.5 : 0);
    };
    Scalar start = read(1 - axis), length = read(3 - axis) - start;
    return {start, (isHalfPixel ? length : length.max(1)) / bins[axis]};
  }

  Scalar countSamples(Body &in, int axis) const {
    if (ratio > 0)
      return Scalar::constant(in.ir, wide, static_cast<double>(ratio));
    return measure(in, axis).second.apply<math::CeilOp>().max(0);
  }

  FailureOr<Expr> findMostSamples(int axis) const {
    constexpr int64_t kMost = 1 << 16;
    FailureOr<Expr> most = Expr(ratio);
    if (ratio == 0)
      most = builder.readInteger(
          reduce(builder, node[1].shape[0], {}, Combiner::Max,
                 builder.ir.getI64Type(), {},
                 [&](Body &in) { return countSamples(in, axis); }),
          "the count");
    if (failed(most) ||
        failed(builder.sizes.require(
            lessEqual(*most, kMost),
            "a bin is {} samples across; expected at most {}", {*most, kMost})))
      return failure();
    return max(*most, 0);
  }

  /// As ONNX has it, a maximum is also taken among a sample's four terms.
  Scalar sample(Body &in, Combiner combiner) const {
    Type index = in.ir.getIndexType();
    Scalar isInside = Scalar::constant(in.ir, in.ir.getI1Type(), 1),
           isUsed = isInside;
    std::array<Scalars, 2> places, weights;
    for (int axis : {0, 1}) {
      auto [start, length] = measure(in, axis);
      Scalar count = countSamples(in, axis), step = in.index(4 + axis).to(wide),
             size = in.size(x.shape[2 + axis]);
      Scalar at = start + in.index(2 + axis).to(wide) * length +
                  (step + 0.5) * length / count;
      isUsed = isUsed & (step < count);
      isInside = isInside & (at >= -1) & (at <= size.to(wide));
      at = at.max(0).min((size - 1).to(wide));
      Scalar low = at.to(index).max(0).min(size - 1), part = at - low.to(wide);
      places[axis] = {low, (low + 1).min(size - 1)};
      weights[axis] = {part.like(1) - part, part};
    }
    Scalar image = in.checkIndex(in.read(node[2], in.index(0)), x.shape[0],
                                 /*wraps=*/false);
    Scalar none = in.capture(getIdentity(builder, combiner, wide)),
           total = none;
    for (int i : {0, 1})
      for (int j : {0, 1})
        total = combine(
            combiner, total,
            weights[0][i] * weights[1][j] *
                in.read(x, {image, in.index(1), places[0][i], places[1][j]})
                    .widen());
    return isUsed.select(isInside.select(total, 0), none);
  }

  Builder &builder;
  const Node &node;
  const Tensor &x;
  Type wide;
  bool isHalfPixel;
  std::array<int64_t, 2> bins;
  int64_t ratio;
};

LogicalResult lowerRoiAlign(Builder &builder, Node &node) {
  FailureOr<StringRef> mode = getChoice(builder, node, "mode", {"avg", "max"}),
                       transformation = getChoice(
                           builder, node, "coordinate_transformation_mode",
                           {"half_pixel", "output_half_pixel"});
  if (failed(mode) || failed(transformation) ||
      failed(checkRank(builder, node[0], "X", 4, 4)) ||
      failed(checkRank(builder, node[2], "batch_indices", 1, 1)) ||
      failed(requireShape(builder, node[1], {node[2].shape[0], 4}, "rois")) ||
      failed(builder.sizes.require(
          less(0, min(node[0].shape[2], node[0].shape[3])),
          "the image is empty")))
    return failure();
  // Before opset 16, there was no shift by half a pixel.
  return node.yield(
      RoiAlign(builder, node,
               node.version >= 16 && *transformation == "half_pixel")
          .build(*mode == "max"));
}

} // namespace

void addDetection(LoweringTable &table) {
  table["NonMaxSuppression"] = lowerNonMaxSuppression;
  table["RoiAlign"] = lowerRoiAlign;
}

} // namespace tercet::frontend
