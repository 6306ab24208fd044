// Dot products and convolution. Sums are in at least f32, whatever precision or
// algorithm the op allows.

#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/stablehlo/Lowerings.h"
#include "compiler/frontend/stablehlo/Padding.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

Tensor sumProducts(Instruction &op, ArrayRef<Expr> extents,
                   ArrayRef<unsigned> kept, const Access &left,
                   const Access &right) {
  Type type = op.getResultType().getElementType(), wide = getWideType(type);
  return convert(
      op.builder,
      reduce(op.builder, extents, kept,
             type.isInteger(1) ? Combiner::Max : Combiner::Sum, wide,
             {left, right},
             [&](Body &in) { return in[0].to(wide) * in[1].to(wide); }),
      type);
}

bool requireShared(Instruction &op, const Expr &left, const Expr &right) {
  return op.require(equal(left, right),
                    "the operands have the sizes {} and {} in one dimension",
                    {left, right});
}

LogicalResult lowerDotGeneral(Instruction &op) {
  std::array<Loops, 2> batches, summed, loops;
  for (int side : {0, 1}) {
    std::string prefix =
        side == 0 ? "dot_dimension_numbers.lhs" : "dot_dimension_numbers.rhs";
    batches[side] =
        op.getDimensions(prefix + "_batching_dimensions", op[side].getRank());
    summed[side] = op.getDimensions(prefix + "_contracting_dimensions",
                                    op[side].getRank());
    loops[side].resize(op[side].getRank());
    op.expect(
        listOthers(op[side].getRank(), batches[side], summed[side]).size() +
                batches[side].size() + summed[side].size() ==
            op[side].getRank(),
        "no dimension that is both a batch and contracted");
  }
  if (!op.expect(batches[0].size() == batches[1].size() &&
                     summed[0].size() == summed[1].size(),
                 "dimensions in pairs"))
    return failure();
  Exprs extents;
  auto addLoop = [&](int side, unsigned dimension) {
    loops[side][dimension] = extents.size();
    extents.push_back(op[side].shape[dimension]);
  };
  auto addShared = [&](const std::array<Loops, 2> &pairs) {
    for (auto [left, right] : llvm::zip_equal(pairs[0], pairs[1])) {
      loops[1][right] = extents.size();
      addLoop(0, left);
      requireShared(op, extents.back(), op[1].shape[right]);
    }
  };
  addShared(batches);
  for (int side : {0, 1})
    for (unsigned dimension :
         listOthers(op[side].getRank(), batches[side], summed[side]))
      addLoop(side, dimension);
  Loops kept = loopRange(0, extents.size());
  addShared(summed);
  if (!op.isSound())
    return failure();
  return op.yield(sumProducts(op, extents, kept, access(op[0], loops[0]),
                              access(op[1], loops[1])));
}

/// The deprecated `dot`, of vectors or matrices.
LogicalResult lowerDot(Instruction &op) {
  unsigned left = op[0].getRank(), right = op[1].getRank();
  if (!op.expect(std::min(left, right) >= 1 && std::max(left, right) <= 2,
                 "vectors or matrices") ||
      !requireShared(op, op[0].shape.back(), op[1].shape.front()))
    return failure();
  Exprs extents = op[0].shape;
  llvm::append_range(extents, ArrayRef(op[1].shape).drop_front());
  return op.yield(sumProducts(
      op, extents, listOthers(extents.size(), left - 1), access(op[0]),
      access(op[1], loopRange(left - 1, extents.size()))));
}

/// What `jax.nn.scaled_matmul` writes: factors of [batch, rows, k], and then
/// for each a scale for every block of k.
LogicalResult lowerBlockScaledDot(Instruction &op) {
  Builder &builder = op.builder;
  if (!op.expect(llvm::all_of(op.operands,
                              [](const Tensor &x) {
                                return x.getRank() == 3 &&
                                       isa<FloatType>(x.type);
                              }),
                 "floats of rank 3"))
    return failure();
  Exprs extents = {op[0].shape[0], op[0].shape[1], op[1].shape[1],
                   op[0].shape[2]};
  Tensors factors;
  for (unsigned side : {0, 1}) {
    const Tensor &elements = op[side], &scales = op[2 + side];
    int64_t depth = elements.shape[2].getInt64().value_or(0),
            blocks = scales.shape[2].getInt64().value_or(0);
    if (!op.expect(depth > 0 && blocks > 0 && depth % blocks == 0,
                   "a static k, in whole blocks") ||
        !op.requireShape(elements, {extents[0], extents[1 + side], extents[3]},
                         "a factor") ||
        !op.requireShape(scales, {extents[0], extents[1 + side], blocks},
                         "its scales"))
      return failure();
    factors.push_back(dequantize(builder, elements,
                                 accessBlocks(scales, 2, depth / blocks),
                                 builder.ir.getF32Type()));
  }
  return op.yield(sumProducts(op, extents, {0, 1, 2},
                              access(factors[0], {0, 1, 3}),
                              access(factors[1], {0, 2, 3})));
}

/// From `conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>`. For the input, the
/// kernel and the output, gives the dimensions that are b or o, f or i, 0, 1...
std::array<Loops, 3> readLayouts(Instruction &op, unsigned rank) {
  auto attribute =
      dyn_cast_if_present<OpaqueAttr>(op.find("dimension_numbers"));
  StringRef rest = attribute ? attribute.getAttrData() : "";
  std::array<Loops, 3> layouts;
  for (Loops &layout : layouts) {
    StringRef list;
    std::tie(list, rest) = rest.split('[').second.split(']');
    Integers roles;
    for (StringRef word : llvm::split(list, ',')) {
      word = word.trim();
      unsigned spatial = 0;
      roles.push_back(word == "b" || word == "o"       ? 0
                      : word == "f" || word == "i"     ? 1
                      : word.getAsInteger(10, spatial) ? -1
                                                       : spatial + int64_t{2});
    }
    Loops checked = op.toDimensions(roles, rank, "dimension_numbers");
    op.expect(checked.size() == rank, "a name for each dimension");
    layout.resize(rank);
    for (auto [dimension, role] : llvm::enumerate(checked))
      layout[role] = dimension;
  }
  return layouts;
}

/// Makes a dimension two, of which the first is the loop `group`.
void splitGroups(Builder &builder, Access &access, unsigned dimension,
                 int64_t groups, const Expr &each, unsigned group) {
  Exprs shape = access.tensor.shape;
  shape[dimension] = each;
  shape.insert(shape.begin() + dimension, groups);
  access.tensor = reshape(builder, access.tensor, shape);
  access.indices.insert(access.indices.begin() + dimension,
                        builder.ir.getAffineDimExpr(group));
}

LogicalResult lowerConvolution(Instruction &op) {
  Builder &builder = op.builder;
  unsigned rank = op[0].getRank(), spatial = rank - 2;
  if (!op.expect(rank >= 2 && op[1].getRank() == rank,
                 "operands of one rank, of at least 2"))
    return failure();
  auto [ofInput, ofKernel, ofOutput] = readLayouts(op, rank);
  Integers strides = op.getIntegers("window_strides", spatial, 1, 1),
           dilations = op.getIntegers("rhs_dilation", spatial, 1, 1),
           reversals = op.getIntegers("window_reversal", spatial);
  Padding given = Padding::read(op, "lhs_dilation", spatial),
          padding{Exprs(rank, 0), Exprs(rank, 0), Exprs(rank, 0)};
  if (op.operands.size() > 2)
    given.setEnds(op.readIntegers(2, size_t{2} * spatial));
  int64_t ofFeatures = op.getInteger("feature_group_count", 1, 1),
          ofBatch = op.getInteger("batch_group_count", 1, 1),
          groups = std::max(ofFeatures, ofBatch);
  if (!op.expect(std::min(ofFeatures, ofBatch) == 1, "groups of one kind"))
    return failure();
  Expr depth = op[1].shape[ofKernel[1]], features = op[0].shape[ofInput[1]];
  FailureOr<Expr> batch = builder.sizes.divide(op[0].shape[ofInput[0]], ofBatch,
                                               "images"),
                  filters = builder.sizes.divide(op[1].shape[ofKernel[0]],
                                                 groups, "filters");
  if (failed(batch) || failed(filters) ||
      !op.require(equal(features, depth * ofFeatures),
                  "the input has {} features; expected {}",
                  {features, depth * ofFeatures}))
    return failure();

  // The loops are the output's dimensions, the depth, the taps, and the group.
  Exprs extents(rank);
  extents[ofOutput[0]] = *batch;
  extents[ofOutput[1]] = *filters;
  extents.push_back(depth);
  Access input = access(op[0]), kernel = access(op[1]);
  auto getLoop = [&](unsigned loop) {
    return builder.ir.getAffineDimExpr(loop);
  };
  input.indices[ofInput[0]] = getLoop(ofOutput[0]);
  kernel.indices[ofKernel[0]] = getLoop(ofOutput[1]);
  input.indices[ofInput[1]] = kernel.indices[ofKernel[1]] = getLoop(rank);
  for (unsigned i = 0; i < spatial; ++i) {
    unsigned own = ofInput[2 + i], tap = ofKernel[2 + i],
             output = ofOutput[2 + i];
    padding.low[own] = given.low[i];
    padding.high[own] = given.high[i];
    padding.interior[own] = given.interior[i];
    extents[output] = builder.sizes.settle(
        countWindows(given.getSize(i, op[0].shape[own]), op[1].shape[tap],
                     strides[i], dilations[i]));
    kernel.indices[tap] = getLoop(extents.size());
    input.indices[own] =
        getLoop(output) * strides[i] + kernel.indices[tap] * dilations[i];
    extents.push_back(op[1].shape[tap]);
    if (reversals[i])
      kernel.tensor = reverse(builder, kernel.tensor, tap);
  }
  input.tensor = padding.apply(builder, op[0],
                               Scalar::constant(builder.ir, op[0].type, 0));
  Loops kept = loopRange(0, rank);
  Exprs shape(ArrayRef(extents).take_front(rank));
  if (groups > 1) {
    splitGroups(builder, input, ofInput[ofFeatures > 1], groups,
                ofFeatures > 1 ? depth : *batch, extents.size());
    splitGroups(builder, kernel, ofKernel[0], groups, *filters, extents.size());
    kept.insert(kept.begin() + ofOutput[1], extents.size());
    extents.push_back(groups);
    shape[ofOutput[1]] = *filters * groups;
  }
  return op.yield(
      reshape(builder, sumProducts(op, extents, kept, input, kernel), shape));
}

} // namespace

void addContractions(LoweringTable &table) {
  table["@__op$block_scaled_dot"] = {lowerBlockScaledDot, 4};
  table["convolution"] = {lowerConvolution, 2};
  table["dot"] = {lowerDot, 2};
  table["dot_general"] = {lowerDotGeneral, 2};
  table["dynamic_conv"] = {lowerConvolution, 3, 1, /*firstSize=*/2};
}

} // namespace tercet::frontend::stablehlo
