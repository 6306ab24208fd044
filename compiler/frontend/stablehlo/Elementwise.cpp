// Elementwise ops on tensors. Those on sizes and counters run on the host.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/stablehlo/Importer.h"
#include "compiler/frontend/stablehlo/Lowerings.h"
#include "compiler/frontend/stablehlo/ScalarFunctions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

std::optional<Expr> compareOnHost(StringRef direction, Expr x, Expr y) {
  if (direction == "EQ" || direction == "NE")
    return direction == "EQ" ? equal(x, y) : negation(equal(x, y));
  if (direction.starts_with("G"))
    std::swap(x, y);
  return direction.ends_with("E") ? lessEqual(x, y) : less(x, y);
}

std::optional<Expr> computeOnHost(Instruction &op, ArrayRef<Expr> in) {
  std::string key = getKey(op.op);
  const Expr &x = in.front(), &y = in.back();
  const Sizes &sizes = op.builder.sizes;
  if ((key == "divide" || key == "remainder") &&
      sizes.proves(both(lessEqual(0, x), less(0, y))))
    return key == "divide" ? floorDiv(x, y) : x - floorDiv(x, y) * y;
  if (key == "compare")
    return compareOnHost(op.getText("comparison_direction"), x, y);
  if (key == "select")
    return select(x, in[1], y);
  if (key == "clamp")
    return min(max(in[1], x), y);
  if (op.getResultType().getElementType().isInteger(1)) {
    if (key == "and" || key == "or")
      return key == "and" ? both(x, y) : either(x, y);
    return key == "not" ? std::optional(negation(x)) : std::nullopt;
  }
  if (key == "add" || key == "subtract")
    return key == "add" ? x + y : x - y;
  if (key == "maximum" || key == "minimum")
    return key == "maximum" ? max(x, y) : min(x, y);
  if (key == "multiply")
    return x * y;
  if (key == "negate")
    return -x;
  if (key == "sign")
    return less(0, x) - less(x, 0);
  return key == "convert" ? std::optional(x) : std::nullopt;
}

LogicalResult lowerElementwise(Instruction &op) {
  ScalarFunction function = readScalarFunction(op);
  if (!op.isSound())
    return failure();
  // A condition and the limits of a clamp may be scalars.
  const Tensor &main = op[op.operands.size() == 3 ? 1 : 0];
  for (const Tensor &operand : op.operands)
    if ((operand.getRank() > 0 || op.operands.size() < 3) &&
        !op.requireShape(operand, main.shape, "an operand"))
      return failure();
  Type type = op.getResultType().getElementType();
  if (getKey(op.op) == "convert" && type == main.type)
    return op.yield(main);
  // Integers wrap, but the host fails the call instead. Only a size may do
  // that.
  auto onHost = [&](ArrayRef<Expr> in) -> std::optional<Expr> {
    std::optional<Expr> result = computeOnHost(op, in);
    Expr most = llvm::maxIntN(type.getIntOrFloatBitWidth());
    if (result &&
        (type.isInteger(1) || op.importer.isSize(op.op->getResult(0)) ||
         op.builder.sizes.proves(between(-most - 1, *result, most))))
      return op.builder.sizes.simplify(*result);
    return std::nullopt;
  };
  return op.yield(map(
      op.builder, op.operands, type,
      [&](Body &in) { return function(in.getInputs()); }, onHost));
}

/// The parts of a wider element are its last dimension, from the lowest bits.
LogicalResult lowerBitcast(Instruction &op) {
  const Tensor &x = op[0];
  Type type = op.getResultType().getElementType();
  unsigned from = x.type.getIntOrFloatBitWidth(),
           to = type.getIntOrFloatBitWidth();
  if (from == to)
    return lowerElementwise(op);
  if (!op.expect(std::max(from, to) % std::min(from, to) == 0 &&
                     (from > to || x.getRank() > 0),
                 "widths that divide, along a last dimension"))
    return failure();
  Type source = op.builder.ir.getIntegerType(from, /*isSigned=*/false),
       target = op.builder.ir.getIntegerType(to, /*isSigned=*/false);
  Exprs shape = x.shape;
  if (from > to) {
    shape.push_back(from / to);
    return op.yield(generate(op.builder, shape, type, access(x), [&](Body &in) {
      Scalar bits = in[0].bitcast(source).apply<arith::ShRUIOp>(
          (in.index(x.getRank()) * to).to(source));
      return (to == 1 ? (bits & 1) : bits).to(target).bitcast(type);
    }));
  }
  Expr parts = shape.pop_back_val();
  if (!op.require(equal(parts, to / from), "the last size is {}; expected {}",
                  {parts, to / from}))
    return failure();
  Tensor whole =
      reduce(op.builder, x.shape, loopRange(0, shape.size()), Combiner::Sum,
             target, access(x), [&](Body &in) {
               return in[0].bitcast(source).to(target).apply<arith::ShLIOp>(
                   (in.index(shape.size()) * from).to(target));
             });
  return op.yield(generate(op.builder, shape, type, access(whole),
                           [&](Body &in) { return in[0].bitcast(type); }));
}

} // namespace

void addElementwise(LoweringTable &table) {
  for (StringRef key : listElementwise())
    table[key] = {lowerElementwise, Lowering::kAny};
  table["bitcast_convert"] = {lowerBitcast};
}

} // namespace tercet::frontend::stablehlo
