// TOSA's slice, tile and resize, which upstream lowers only for some mixes of
// static and dynamic sizes.

#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/frontend/mlir/TosaBuilder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"

using namespace mlir;

namespace tercet {
namespace {

/// A size of -1 reaches to the end.
LogicalResult lowerSlice(tosa::SliceOp op, PatternRewriter &rewriter) {
  SmallVector<int64_t> starts, lengths;
  if (!TosaBuilder::suits(op) ||
      !tosa::getConstShapeValues(op.getStart().getDefiningOp(), starts) ||
      !tosa::getConstShapeValues(op.getSize().getDefiningOp(), lengths) ||
      !llvm::is_contained(lengths, -1))
    return failure();
  TosaBuilder tosa(op, rewriter);
  SmallVector<Index> sizes = tosa.getSizes(op.getInput1());
  for (auto [size, start, length] : llvm::zip(sizes, starts, lengths))
    size = length == -1 ? size - start : Index(tosa.b, length);
  return tosa.finish(tosa.generate(
      sizes, getElementTypeOrSelf(op.getType()), [&](ArrayRef<Index> at) {
        SmallVector<Index> source;
        for (auto [index, start] : llvm::zip(at, starts))
          source.push_back(index + start);
        return tosa.extract(op.getInput1(), source);
      }));
}

/// Each dimension gets one for its copies before it, and the two collapse.
LogicalResult lowerTile(tosa::TileOp op, PatternRewriter &rewriter) {
  SmallVector<int64_t> multiples;
  if (!TosaBuilder::suits(op) || failed(op.getConstantMultiples(multiples)) ||
      llvm::any_of(multiples, [](int64_t copies) { return copies < 0; }))
    return failure();
  TosaBuilder tosa(op, rewriter);
  Builder &b = tosa.b;
  SmallVector<Index> sizes;
  SmallVector<AffineExpr> source;
  SmallVector<ReassociationIndices> groups;
  for (auto [copies, size] :
       llvm::zip(multiples, tosa.getSizes(op.getInput1()))) {
    groups.push_back({std::ssize(sizes), std::ssize(sizes) + 1});
    source.push_back(b.getAffineDimExpr(sizes.size() + 1));
    sizes.append({Index(b, copies), size});
  }
  Value copied = tosa.makeGeneric(
      op.getInput1(), tosa.makeEmpty(sizes, getElementTypeOrSelf(op.getType())),
      {source, tosa.getLoops(0, sizes.size())},
      [](ValueRange in) { return Values{in[0]}; })[0];
  return tosa.finish(b.create<tensor::CollapseShapeOp>(copied, groups));
}

/// One spatial dimension of a resize. Result `i` is taken from
/// `(i * denominator + offset) / numerator` of the source.
struct Axis {
  /// The two pixels around such a place, and its distance from the first, in
  /// units of `1 / numerator`.
  struct Sample {
    std::array<Index, 2> pixels;
    Index distance;
  };

  Index countResults() const {
    return ((size - 1) * numerator - offset + border).floorDiv(denominator) + 1;
  }

  Sample locate(Index result) const {
    Index place = result * denominator + offset;
    Index pixel = place.floorDiv(numerator);
    auto clamp = [&](Index index) { return index.min(size - 1).max(0); };
    return {{clamp(pixel), clamp(pixel + 1)}, place - pixel * numerator};
  }

  Index findNearest(Index result) const {
    auto [pixels, distance] = locate(result);
    return pixels[0].onlyIf(distance * 2 < numerator, pixels[1]);
  }

  /// Integers are left `numerator` times too large, as TOSA has it.
  Value interpolate(TosaBuilder &tosa, Index result, Type type,
                    function_ref<Value(Index)> read) const {
    Builder &b = tosa.b;
    auto [pixels, distance] = locate(result);
    auto toNumber = [&](Index index) {
      return tosa.convert(
          b.create<arith::IndexCastOp>(b.getI32Type(), Value(index)), type);
    };
    auto weigh = [&](Index pixel, Index weight) -> Value {
      if (type.isInteger())
        return b.create<arith::MulIOp>(read(pixel), toNumber(weight));
      Value share = b.create<arith::DivFOp>(toNumber(weight),
                                            toNumber(Index(b, numerator)));
      return b.create<arith::MulFOp>(read(pixel), share);
    };
    Value first = weigh(pixels[0], Index(b, numerator) - distance);
    Value second = weigh(pixels[1], distance);
    return type.isInteger() ? Value(b.create<arith::AddIOp>(first, second))
                            : b.create<arith::AddFOp>(first, second);
  }

  Index size;
  int64_t numerator, denominator, offset, border;
};

LogicalResult lowerResize(tosa::ResizeOp op, PatternRewriter &rewriter) {
  SmallVector<int64_t> scale, offset, border;
  if (!TosaBuilder::suits(op) ||
      !tosa::getConstShapeValues(op.getScale().getDefiningOp(), scale) ||
      !tosa::getConstShapeValues(op.getOffset().getDefiningOp(), offset) ||
      !tosa::getConstShapeValues(op.getBorder().getDefiningOp(), border) ||
      *llvm::min_element(scale) < 1)
    return failure();
  TosaBuilder tosa(op, rewriter);
  SmallVector<Index> sizes = tosa.getSizes(op.getInput());
  Axis rows{sizes[1], scale[0], scale[1], offset[0], border[0]};
  Axis columns{sizes[2], scale[2], scale[3], offset[1], border[1]};
  sizes[1] = rows.countResults();
  sizes[2] = columns.countResults();

  Type result = getElementTypeOrSelf(op.getType());
  // A narrow float could not hold the weights' numerators.
  Type wide =
      result.isInteger() || result.isF64() ? result : tosa.b.getF32Type();
  return tosa.finish(tosa.generate(sizes, result, [&](ArrayRef<Index> at) {
    auto read = [&](Index y, Index x) {
      return tosa.extract(op.getInput(), {at[0], y, x, at[3]});
    };
    if (op.getMode() != "BILINEAR") {
      Index y = rows.findNearest(at[1]);
      return tosa.convert(read(y, columns.findNearest(at[2])), result);
    }
    auto readRow = [&](Index y) {
      return columns.interpolate(tosa, at[2], wide, [&](Index x) {
        return tosa.convert(read(y, x), wide);
      });
    };
    return tosa.convert(rows.interpolate(tosa, at[1], wide, readRow), result);
  }));
}

} // namespace

void populateTosaResamplingPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerResize).add(lowerSlice).add(lowerTile);
}

} // namespace tercet
