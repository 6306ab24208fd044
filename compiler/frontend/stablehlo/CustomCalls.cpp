// JAX's assertions about shapes, and the generator of random bits.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Random.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/stablehlo/Lowerings.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// Its message has `{0}` for its second operand, and so on.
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
      message += "{}";
      values.push_back(op.readIntegers(number + 1, 1)[0]);
    }
    rest = after;
  }
  return success(succeeded(holds) && op.require(*holds, message, values));
}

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

} // namespace

void addCustomCalls(LoweringTable &table) {
  table["@shape_assertion"] = {lowerShapeAssertion, Lowering::kAny, 0,
                               /*firstSize=*/0};
  table["@stablehlo.dynamic_rng_bit_generator"] = {lowerBitGenerator, 2, 2,
                                                   /*firstSize=*/1};
  table["rng_bit_generator"] = {lowerBitGenerator, 1, 2};
}

} // namespace tercet::frontend::stablehlo
