#include "conformance/harness/Lowered.h"

#include "compiler/Compile.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"
#include "reference/interpreter/Interpreter.h"

#include "absl/status/status_macros.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tercet::conformance {
namespace {

using reference::Array;
using reference::Refusal;
using reference::Step;

/// The reference, and the ops and constants that only the compiler makes.
class Machine {
public:
  explicit Machine(ModuleOp module) : module(module) {
    in.decodeFirst = [this](Operation *op) { return decode(op); };
  }

  /// The results may borrow from this.
  absl::StatusOr<std::vector<Array>> call(StringRef name,
                                          ArrayRef<Array> arguments) {
    Block &body = getBody(name);
    for (auto [argument, array] : llvm::zip(body.getArguments(), arguments))
      in.getArray(argument) = array;
    try {
      std::vector<Array> results = in.call(body);
      // On a device, a check fails the call even if nothing needs its result.
      if (in.mayFail)
        return absl::InvalidArgumentError("an index is out of range");
      return results;
    } catch (const Refusal &refusal) {
      return absl::Status(refusal.code, refusal.message);
    }
  }

  Array read(arith::ConstantOp op) {
    auto elements = cast<ElementsAttr>(op.getValue());
    return Array::borrow(
        reference::getScalarType(op), elements.getShapedType().getShape(),
        constants.emplace_back(getBufferContents(elements)).data.data());
  }

private:
  Block &getBody(StringRef name) {
    return module.lookupSymbol<func::FuncOp>(name).front();
  }

  Step decode(Operation *op) {
    if (isa<KeepOp>(op))
      return [] {};
    if (auto dispatch = dyn_cast<DispatchOp>(op))
      return decode(dispatch);
    if (auto select = dyn_cast<arith::SelectOp>(op);
        select && isa<TensorType>(select.getType()))
      return [this, select]() mutable {
        Array chosen =
            in.getArray(in.decide(in.getScalar(select.getCondition())) != 0
                            ? select.getTrueValue()
                            : select.getFalseValue());
        in.define(select, chosen);
      };
    if (auto constant = dyn_cast<arith::ConstantOp>(op);
        constant && isa<TensorType>(constant.getType()))
      return [&result = in.getArray(constant), array = read(constant)] {
        result = array;
      };
    return {};
  }

  Step decode(DispatchOp op) {
    Block &body = getBody(op.getKernel());
    Step enter = in.decodeAssignment(
        op->getOpOperands().take_front(body.getNumArguments()),
        body.getArguments());
    Step run = in.decode(body);
    Step leave =
        in.decodeAssignment(body.back().getOpOperands(), op.getResults());
    return [this, op, enter, run, leave] {
      enter();
      run();
      leave();
      checkSizes(op);
    };
  }

  /// The host allocates a kernel's results by the sizes that its dispatch has.
  void checkSizes(DispatchOp op) {
    auto stated = op.getSizes().begin();
    for (Value result : op.getResults())
      for (auto [known, size] :
           llvm::zip(cast<ShapedType>(result.getType()).getShape(),
                     in.getArray(result).getShape()))
        if (ShapedType::isDynamic(known))
          reference::requireSize("a size of the kernel's result",
                                 in.getSize(*stated++), size);
  }

  ModuleOp module;
  std::vector<Bytes> constants;
  reference::Interpreter in{reference::Latitude::kIgnore};
};

LogicalResult replaceWithResult(func::CallOp call, ModuleOp module) {
  Machine machine(module);
  absl::StatusOr<std::vector<Array>> results = machine.call(
      call.getCallee(),
      llvm::map_to_vector(call.getOperands(), [&](Value weight) {
        return machine.read(weight.getDefiningOp<arith::ConstantOp>());
      }));
  if (!results.ok())
    return call.emitError(StringRef(results.status().message()));
  std::span<const char> bytes = results->front().getBytes();
  IRRewriter(call).replaceOpWithNewOp<arith::ConstantOp>(
      call, createConstant(cast<ShapedType>(call.getType(0)), bytes));
  return success();
}

LogicalResult runInitializers(ModuleOp module) {
  if (module
          .walk([&](func::CallOp call) {
            return failed(replaceWithResult(call, module))
                       ? WalkResult::interrupt()
                       : WalkResult::advance();
          })
          .wasInterrupted())
    return failure();
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (function.getName() != kEntryName)
      function.erase();
  return success();
}

absl::StatusOr<std::vector<Data>> interpret(ModuleOp module, const Call &call,
                                            const Signature &signature) {
  std::vector<Tensor> inputs;
  inputs.reserve(call.inputs.size());
  for (const Input &input : call.inputs)
    inputs.push_back(input.data.lend());
  // The passes rely on what the runtime checks.
  ABSL_RETURN_IF_ERROR(
      signature.check(llvm::to_vector(llvm::make_pointer_range(inputs))));
  Machine machine(module);
  ABSL_ASSIGN_OR_RETURN(
      std::vector<Array> results,
      machine.call(kEntryName,
                   llvm::map_to_vector<1>(call.inputs, [](const Input &input) {
                     return Array::borrow(input.data.lend());
                   })));
  std::vector<Data> outputs;
  for (auto [array, output] : llvm::zip(results, signature.getOutputs())) {
    ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(),
                          Data::copy(array.lend(*output.type)));
  }
  return outputs;
}

} // namespace

absl::StatusOr<std::vector<LoweredRun>>
interpretLowered(const std::string &path, const Case &test,
                 const Signature &signature) {
  std::vector<LoweredRun> runs;
  auto observe = [&](TensorForm form, ModuleOp module) {
    LoweredRun &run = runs.emplace_back(
        LoweredRun{form == TensorForm::Graph ? "the graph" : "the dispatches"});
    for (const Call &call : test.calls)
      run.results.push_back(interpret(module, call, signature));
  };
  ABSL_RETURN_IF_ERROR(
      compileToSchedule(path, test.options, {runInitializers, observe}));
  return runs;
}

} // namespace tercet::conformance
