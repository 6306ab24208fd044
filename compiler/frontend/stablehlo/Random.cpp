// Ops that draw random numbers.

#include "compiler/frontend/builder/Random.h"
#include "compiler/frontend/stablehlo/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// Each algorithm is the implementation's to define. The state's first 64 bits
/// are the key, and its next 64 count the calls.
LogicalResult lowerBitGenerator(Instruction &op) {
  Builder &builder = op.builder;
  const Tensor &state = op[0];
  RankedTensorType declared = op.getResultType(1);
  Exprs shape = op.operands.size() > 1 ? op.readSizes(1, declared.getRank())
                                       : toExprs(declared.getShape());
  if (!op.expect(state.type.isUnsignedInteger(64) && state.getRank() == 1 &&
                     isIndexType(declared.getElementType()) &&
                     (op.operands.size() > 1 || declared.hasStaticShape()),
                 "a state of ui64, and a result of integers") ||
      !op.require(lessEqual(2, state.shape[0]), "the state has {} elements",
                  state.shape[0]))
    return failure();
  op.results = {
      generate(builder, state.shape, state.type, access(state),
               [&](Body &in) {
                 return in[0] + in.index(0).equals(1).to(state.type);
               }),
      generate(builder, shape, declared.getElementType(), {}, [&](Body &in) {
        return drawBits(in.read(state, in.size(0)), getPosition(in, shape),
                        in.read(state, in.size(1)));
      })};
  return success();
}

/// From `low` up to, but never at, `high`.
Scalar spreadBetween(const Scalar &bits, const Scalar &low,
                     const Scalar &high) {
  Type type = low.getType(), whole = bits.getType();
  if (!low.isFloat())
    return (low.to(whole) + bits % (high.to(whole) - low.to(whole))).to(type);
  Scalar share = toUniform(bits, cast<FloatType>(type)).widen();
  Scalar x = share.apply<math::FmaOp>(high.widen() - low.widen(), low.widen())
                 .to(type);
  return (x.widen() < high.widen()).select(x, low);
}

/// Its first operands are the ends of an interval, or a mean and a deviation.
LogicalResult lowerRng(Instruction &op) {
  Builder &builder = op.builder;
  Type type = op[0].type;
  bool isNormal = op.getText("rng_distribution") == "NORMAL";
  Exprs shape = op.readSizes(2, op.getResultType().getRank());
  if (!op.expect(op[0].getRank() == 0 && op[1].getRank() == 0 &&
                     op[1].type == type && !(isNormal && !isa<FloatType>(type)),
                 "two scalars of one type, which for NORMAL is a float"))
    return failure();
  SmallVector<Access> inputs = {access(drawForEach(builder, shape)),
                                access(op[0]), access(op[1])};
  if (!isNormal)
    return op.yield(generate(builder, shape, type, inputs, [](Body &in) {
      return spreadBetween(in[0], in[1], in[2]);
    }));
  NormalQuantiles quantiles(builder);
  return op.yield(generate(builder, shape, type, inputs, [&](Body &in) {
    return quantiles.lookUp(in, in[0])
        .to(getWideType(type))
        .apply<math::FmaOp>(in[2].widen(), in[1].widen());
  }));
}

} // namespace

void addRandom(LoweringTable &table) {
  table["@stablehlo.dynamic_rng_bit_generator"] = {lowerBitGenerator, 2, 2,
                                                   /*firstSize=*/1};
  table["rng"] = {lowerRng, 3, 1, /*firstSize=*/2};
  table["rng_bit_generator"] = {lowerBitGenerator, 1, 2};
}

} // namespace tercet::frontend::stablehlo
