// Resize, one axis at a time.
//
// Coordinates are computed in f64, and where sizes are given, with one division
// of exact integers, so that no rounding moves one into the next pixel. A scale
// such as 0.7 is only near what its author meant. It is applied in f32, as
// PyTorch and ONNX Runtime apply it, where 10 * 0.7 is 7 and not 6.9999999.

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

struct ResizedAxis {
  unsigned axis;
  Expr size;
  /// The scale is the first of these over the second.
  Scalar numerator, denominator;
  /// The region of interest, as fractions of the input.
  Scalar from, to;

  Scalar getScale() const { return numerator / denominator; }
};

/// A scale that is a multiple of the inverse of this is taken to be exact.
constexpr int64_t kFinestFraction = 256;

class Resizer {
public:
  Resizer(Builder &builder, const Node &node)
      : builder(builder), node(node), real(builder.ir.getF64Type()) {}

  FailureOr<Tensor> lower() {
    if (failed(readAttributes()) || failed(readAxes()))
      return failure();
    Tensor result = node[0];
    SmallVector<Access> coordinates;
    for (const ResizedAxis &axis : axes) {
      if (axis.size == result.shape[axis.axis] &&
          getConstant(axis.getScale()) == 1 && !crops())
        continue;
      if (failed(builder.sizes.require(
              either(less(0, result.shape[axis.axis]), equal(axis.size, 0)),
              "an empty axis cannot be resized to {}", axis.size)))
        return failure();
      Tensor source = locateSources(axis);
      coordinates.push_back(access(source, axis.axis));
      result = mode == "nearest" ? pickNearest(result, axis, source)
                                 : interpolate(result, axis, source);
    }
    if (result.type == node[0].type && !crops())
      return result;
    coordinates.push_back(access(result));
    return generate(
        builder, result.shape, node[0].type, coordinates, [&](Body &in) {
          Scalar value = in[coordinates.size() - 1];
          if (value.isFloat() && !isa<FloatType>(node[0].type))
            value = value.apply<math::RoundEvenOp>();
          for (size_t i = 0; crops() && i < axes.size(); ++i) {
            Scalar last = in.size(node[0].shape[axes[i].axis] - 1).to(real);
            Scalar outside =
                in[i].like(node.getFloat("extrapolation_value", 0));
            value = ((in[i] < 0) | (in[i] > last))
                        .select(outside.to(value.getType()), value);
          }
          return value;
        });
  }

private:
  bool crops() const { return transform == "tf_crop_and_resize"; }

  static std::optional<double> getConstant(const Scalar &scalar) {
    APFloat value(0.0);
    if (!matchPattern(scalar.getValue(), m_ConstantFloat(&value)))
      return std::nullopt;
    return value.convertToDouble();
  }

  LogicalResult readAttributes() {
    auto read = [&](StringRef &into, StringRef name,
                    ArrayRef<StringRef> choices) {
      into = getChoice(builder, node, name, choices).value_or("");
      return !into.empty();
    };
    return success(
        read(mode, "mode", {"nearest", "linear", "cubic"}) &&
        read(transform, "coordinate_transformation_mode",
             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
              "align_corners", "asymmetric", "tf_crop_and_resize",
              "tf_half_pixel_for_nn"}) &&
        read(rounding, "nearest_mode",
             {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}) &&
        read(policy, "keep_aspect_ratio_policy",
             {"stretch", "not_larger", "not_smaller"}));
  }

  /// Exporters pass an empty tensor for an input that they leave out.
  bool has(unsigned input) const {
    return node.find(input) && !builder.isEmpty(node[input].shape);
  }

  LogicalResult checkLength(unsigned input, StringRef name,
                            size_t length) const {
    if (!node.find(input))
      return builder.error() << name << " is missing";
    if (failed(checkRank(builder, node[input], name, 1, 1)))
      return failure();
    return builder.sizes.requireEqual(node[input].shape[0],
                                      static_cast<int64_t>(length),
                                      "the length of " + name);
  }

  Scalar readReal(unsigned input, size_t index) const {
    Value tensor = builder.materialize(node[input]);
    return Scalar(builder.ir,
                  builder.ir.createOrFold<tensor::ExtractOp>(
                      tensor,
                      builder.sizes.materialize(static_cast<int64_t>(index))),
                  node[input].type)
        .to(real);
  }

  LogicalResult readAxes() {
    auto all = llvm::seq<int64_t>(node[0].getRank());
    std::vector<int64_t> listed =
        node.getInts("axes", {all.begin(), all.end()});
    if (has(2) == has(3))
      return builder.error() << "exactly one of scales and sizes must be given";
    if (failed(Axes::resolve(builder, Exprs(listed.begin(), listed.end()),
                             all.size())) ||
        failed(checkLength(has(2) ? 2 : 3, has(2) ? "scales" : "sizes",
                           listed.size())) ||
        (crops() && failed(checkLength(1, "roi", 2 * listed.size()))))
      return failure();
    Scalar zero = Scalar::constant(builder.ir, real, 0), one = zero.like(1);
    for (auto [i, axis] : llvm::enumerate(listed))
      axes.push_back(
          {static_cast<unsigned>(axis < 0 ? axis + std::ssize(all) : axis), 0,
           one, one, crops() ? readReal(1, i) : zero,
           crops() ? readReal(1, listed.size() + i) : one});
    if (failed(has(2) ? applyScales() : applySizes()))
      return failure();
    if (!crops() && (has(2) || policy != "stretch"))
      keepUnchangedSizes();
    return success();
  }

  /// A scale near 1 may leave a size as it is. PyTorch and ONNX Runtime then
  /// copy: each such axis if they antialias, and else only a whole tensor.
  void keepUnchangedSizes() {
    auto isUnchanged = [&](const ResizedAxis &axis) -> Expr {
      std::optional<double> scale = getConstant(axis.getScale());
      if (has(2) && scale && (*scale < 1 || *scale >= 2))
        return 0;
      return equal(axis.size, node[0].shape[axis.axis]);
    };
    Expr areAllUnchanged = 1;
    for (const ResizedAxis &axis : axes)
      areAllUnchanged = both(areAllUnchanged, isUnchanged(axis));
    for (ResizedAxis &axis : axes) {
      if (getConstant(axis.getScale()) == 1)
        continue;
      Scalar copies = builder.materializeScalar(
          node.getInt("antialias", 0) ? isUnchanged(axis) : areAllUnchanged,
          builder.ir.getI1Type());
      axis.numerator = copies.select(axis.denominator, axis.numerator);
    }
  }

  Scalar getInputSize(const ResizedAxis &axis) const {
    return builder.materializeScalar(node[0].shape[axis.axis], real);
  }

  Scalar roundToF32(const Scalar &x) const {
    return x.to(builder.ir.getF32Type()).to(real);
  }

  /// Whether a scale stands for a nearby number.
  static Scalar isApproximate(const Scalar &scale) {
    Scalar steps = scale * kFinestFraction;
    return steps.apply<math::FloorOp>() < steps;
  }

  LogicalResult applyScales() {
    for (auto [i, axis] : llvm::enumerate(axes)) {
      Scalar scale = axis.numerator = readReal(2, i);
      Scalar exact = getInputSize(axis) * scale;
      // An exact scale keeps the size symbolic.
      std::optional<double> steps = getConstant(scale * kFinestFraction);
      if (steps && *steps == std::trunc(*steps) && std::abs(*steps) < INT32_MAX)
        axis.size =
            floorDiv(node[0].shape[axis.axis] * static_cast<int64_t>(*steps),
                     kFinestFraction);
      else
        axis.size = builder.toSize(
            isApproximate(scale).select(roundToF32(exact), exact));
      if (failed(builder.sizes.require(
              both(equal(builder.toSize(scale > 0), 1),
                   lessEqual(0, axis.size)),
              "the scale of axis {} is not a positive number",
              Expr(axis.axis))))
        return failure();
    }
    return success();
  }

  LogicalResult applySizes() {
    FailureOr<Exprs> sizes = builder.readSizes(node[3], "sizes");
    if (failed(sizes))
      return failure();
    for (auto [axis, size] : llvm::zip_equal(axes, *sizes)) {
      axis.size = size;
      if (size != node[0].shape[axis.axis]) {
        axis.numerator = builder.materializeScalar(size, real);
        axis.denominator = getInputSize(axis);
      }
    }
    if (policy != "stretch" && !axes.empty())
      keepAspectRatio();
    return success();
  }

  /// Gives every axis the least or the greatest of the scales.
  void keepAspectRatio() {
    Scalar numerator = axes.front().numerator,
           denominator = axes.front().denominator;
    for (const ResizedAxis &axis : llvm::drop_begin(axes)) {
      Scalar isLess =
          axis.numerator * denominator < numerator * axis.denominator;
      Scalar wins = policy == "not_larger" ? isLess : ~isLess;
      numerator = wins.select(axis.numerator, numerator);
      denominator = wins.select(axis.denominator, denominator);
    }
    for (ResizedAxis &axis : axes) {
      axis.numerator = numerator;
      axis.denominator = denominator;
      Scalar exact = getInputSize(axis) * numerator / denominator;
      axis.size = max(builder.toSize(exact + 0.5), 0);
    }
  }

  /// Takes a coordinate of the output to the input's scale.
  Scalar unscale(Body &body, const ResizedAxis &axis, const Scalar &x) const {
    Scalar exact = x * axis.denominator / axis.numerator;
    if (mode != "nearest" || !has(2))
      return exact;
    return isApproximate(body.capture(axis.numerator))
        .select(roundToF32(exact), exact);
  }

  /// The input coordinate of each output index.
  Tensor locateSources(const ResizedAxis &axis) const {
    Scalar inputSize = getInputSize(axis);
    return generate(builder, axis.size, real, {}, [&](Body &body) {
      Scalar x = body.index(0).to(real), input = body.capture(inputSize);
      Scalar size = body.size(axis.size).to(real);
      if (transform == "asymmetric")
        return unscale(body, axis, x);
      Scalar centre = unscale(body, axis, x + 0.5);
      // This alone would move an axis that is not resized, such as the batch.
      if (transform == "tf_half_pixel_for_nn")
        return body.capture(axis.numerator)
            .equals(axis.denominator)
            .select(x, centre);
      if (transform == "half_pixel")
        return centre - 0.5;
      if (transform == "pytorch_half_pixel")
        return (size > 1).select(centre - 0.5, 0);
      if (transform == "half_pixel_symmetric")
        return (x + 0.5 - size / 2) * axis.denominator / axis.numerator +
               (input - 1) / 2;
      Scalar from = body.capture(axis.from), to = body.capture(axis.to),
             last = input - 1;
      return (size > 1).select(from * last +
                                   x * (to - from) * last / (size - 1),
                               crops() ? (from + to) * last / 2 : x.like(0));
    });
  }

  /// Reads `x` at the current position, but at `index` along `axis`.
  static Scalar readClamped(Body &body, const Tensor &x, unsigned axis,
                            const Scalar &index) {
    Scalars position = body.indices(loopRange(0, x.getRank()));
    position[axis] = index.min(body.size(x.shape[axis] - 1)).max(0);
    return body.read(x, position);
  }

  Tensor pickNearest(const Tensor &x, const ResizedAxis &axis,
                     const Tensor &sources) const {
    Tensor indices =
        generate(builder, axis.size, builder.ir.getI64Type(), access(sources),
                 [&](Body &in) {
                   // The first version has no attribute for this.
                   if (node.version < 11)
                     return (in.capture(axis.numerator) < 1)
                         .select(in[0].apply<math::CeilOp>(),
                                 in[0].apply<math::FloorOp>());
                   if (rounding == "floor" || rounding == "round_prefer_ceil")
                     return (rounding == "floor" ? in[0] : in[0] + 0.5)
                         .apply<math::FloorOp>();
                   return (rounding == "ceil" ? in[0] : in[0] - 0.5)
                       .apply<math::CeilOp>();
                 });
    Exprs shape = x.shape;
    shape[axis.axis] = axis.size;
    return generate(
        builder, shape, x.type, access(indices, axis.axis), [&](Body &in) {
          return readClamped(in, x, axis.axis, in[0].to(in.ir.getIndexType()));
        });
  }

  /// The weight of a tap at the distance `d`.
  Scalar filter(const Scalar &d) const {
    if (mode == "linear")
      return (d.like(1) - d).max(0);
    double a = node.getFloat("cubic_coeff_a", -0.75F);
    Scalar inner = (d * (a + 2) - (a + 3)) * d * d + 1;
    Scalar outer = (((d - 5) * d + 8) * d - 4) * a;
    return (d <= 1).select(inner, (d < 2).select(outer, 0));
  }

  Tensor interpolate(const Tensor &x, const ResizedAxis &axis,
                     const Tensor &sources) const {
    // Antialiasing stretches the filter when the axis shrinks.
    Scalar shrink = node.getInt("antialias", 0) ? axis.getScale().min(1)
                                                : axis.from.like(1);
    Scalar reach = shrink.like(mode == "linear" ? 1 : 2) / shrink;
    Expr half = max(builder.toSize(reach), 0);
    if (node.getInt("antialias", 0))
      half = min(half, 2 * x.shape[axis.axis]) + 1;
    auto getTap = [&](Body &body, unsigned loop) {
      return body[0].apply<math::FloorOp>().to(body.ir.getIndexType()) +
             body.index(loop) - body.size(half - 1);
    };
    Tensor weights = generate(
        builder, {axis.size, 2 * half}, real, access(sources), [&](Body &in) {
          Scalar tap = getTap(in, 1);
          Scalar weight = filter((tap.to(real) - in[0]).abs() * shrink);
          if (!node.getInt("exclude_outside", 0))
            return weight;
          return ((tap >= 0) & (tap < in.size(x.shape[axis.axis])))
              .select(weight, 0);
        });
    Tensor totals = reduce(builder, weights.shape, {0}, Combiner::Sum, real,
                           access(weights), firstInput);
    Type type = isa<FloatType>(x.type) ? getWideType(x.type) : real;
    weights = generate(builder, weights.shape, type,
                       {access(weights), access(totals)},
                       [](Body &in) { return in[0] / in[1]; });

    unsigned rank = x.getRank();
    Exprs extents = x.shape;
    extents[axis.axis] = axis.size;
    extents.push_back(2 * half);
    return reduce(
        builder, extents, loopRange(0, rank), Combiner::Sum, type,
        {access(sources, axis.axis), access(weights, {axis.axis, rank})},
        [&](Body &in) {
          Scalar value = readClamped(in, x, axis.axis, getTap(in, rank));
          // A neighbour with no weight must not spread its NaN.
          return in[1].equals(0).select(in[1], in[1] * value.to(type));
        });
  }

  Builder &builder;
  const Node &node;
  Type real;
  StringRef mode, transform, rounding, policy;
  SmallVector<ResizedAxis, 4> axes;
};

} // namespace

void addResize(LoweringTable &table) {
  table["Resize"] = [](Builder &builder, Node &node) {
    return node.yield(Resizer(builder, node).lower());
  };
}

} // namespace tercet::frontend
