// The custom calls that belong to no family of ops.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/stablehlo/Lowerings.h"
#include "runtime/abi/HostAbi.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// Its message has `{0}` for its second operand, and so on. JAX says what is
/// wrong first, so the message can end once it has all the values that fit.
LogicalResult lowerShapeAssertion(Instruction &op) {
  if (!op.expect(!op.operands.empty() && op[0].type.isInteger(1),
                 "a condition"))
    return failure();
  FailureOr<Expr> holds = op.builder.readInteger(op[0], "the condition");
  std::string message;
  Exprs values;
  for (StringRef rest = op.getText("error_message"); !rest.empty();) {
    auto [text, after] = rest.split('{');
    message += escape(text);
    unsigned number = 0;
    if (!after.consumeInteger(10, number) && after.consume_front("}") &&
        number < op.operands.size() - 1) {
      if (values.size() == abi::Failure::kMaxValues) {
        message += "...";
        break;
      }
      message += "{}";
      values.push_back(op.readIntegers(number + 1, 1)[0]);
    }
    rest = after;
  }
  return success(succeeded(holds) && op.require(*holds, message, values));
}

/// Its elements are unspecified, so they may as well be 0.
LogicalResult lowerAllocation(Instruction &op) {
  Exprs shape = op.getResultShape();
  Scalar zero =
      Scalar::constant(op.builder.ir, op.getResultType().getElementType(), 0);
  return op.isSound() ? op.yield(op.builder.createFilled(shape, zero))
                      : failure();
}

} // namespace

void addCustomCalls(LoweringTable &table) {
  table["@shape_assertion"] = {lowerShapeAssertion, Lowering::kAny, 0,
                               /*firstSize=*/0};
  table["@AllocateBuffer"] = {lowerAllocation, 0};
}

} // namespace tercet::frontend::stablehlo
