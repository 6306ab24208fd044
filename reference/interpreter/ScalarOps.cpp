// The ops of `arith` and `math`, whose arithmetic is in scalar/.

#include "reference/interpreter/Interpreter.h"
#include "reference/interpreter/scalar/Operations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet::reference {

static ScalarFunction findFunction(const std::string &name) {
  static const ScalarFunctions table = [] {
    ScalarFunctions all;
    for (auto *add : {addCasts, addComparisons, addFloatArithmetic,
                      addIntegerArithmetic, addMathFunctions})
      add(all);
    return all;
  }();
  auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

static std::string getFunctionName(Operation *op) {
  std::string name = op->getName().getStringRef().str();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return name + " " + stringifyEnum(compare.getPredicate()).str();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return name + " " + stringifyEnum(compare.getPredicate()).str();
  if (auto cast = dyn_cast<arith::TruncFOp>(op)) {
    if (cast.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
        arith::RoundingMode::to_nearest_even)
      refuse("only rounding to nearest, with ties to even, is supported");
    if (cast.getIn().getDefiningOp<arith::MulFOp>() &&
        getScalarType(cast).width == 16)
      return name + " product";
  }
  return name;
}

static Step decodeResult(Interpreter &in, OpResult value,
                         ScalarFunction function) {
  Operation *op = value.getOwner();
  std::vector<Scalar *> operands = in.getScalars(op->getOperands());
  operands.resize(3, operands.front());
  return [&in, &result = in.getScalar(value), function,
          isSelect = isa<arith::SelectOp>(op),
          x = Operands{getScalarType(op->getOperand(0)), getScalarType(value),
                       *operands[0], *operands[1], *operands[2]}] {
    result = function(x);
    if (!isSelect)
      for (const Scalar *operand : {&x.a, &x.b, &x.c})
        result.dependOn(operand->state);
    in.latitude.apply(x.resultType, result);
  };
}

Step decodeScalarOp(Interpreter &in, Operation *op) {
  std::string name = getFunctionName(op);
  ScalarFunction function = findFunction(name);
  if (!function)
    return {};
  Step step = decodeResult(in, op->getResult(0), function);
  if (op->getNumResults() == 2)
    return [step, second = decodeResult(in, op->getResult(1),
                                        findFunction(name + " 1"))] {
      step();
      second();
    };
  if (!isa<arith::MulIOp>(op) || !op->getResult(0).getType().isIndex() ||
      isPerElement(op))
    return step;
  return [&in, op, step] {
    step();
    auto a = static_cast<int64_t>(in.getScalar(op->getOperand(0)).integer);
    auto b = static_cast<int64_t>(in.getScalar(op->getOperand(1)).integer);
    if (Scalar &product = in.getScalar(op->getResult(0));
        product.integer != Int{a} * b)
      product = in.failIfNeeded(
          op, absl::StrCat("the size ", a, " x ", b, " overflows 64 bits"));
  };
}

} // namespace tercet::reference
