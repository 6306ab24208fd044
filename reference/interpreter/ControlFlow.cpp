#include "compiler/ir/KernelOps.h"
#include "reference/interpreter/Interpreter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet::reference {

/// Runs a block, and hands what it yields to `to`.
static Step decodeRegion(Interpreter &in, Region &region, ValueRange to) {
  if (region.empty())
    return [] {};
  Step body = in.decode(region.front());
  return
      [body = std::move(body),
       yield = in.decodeAssignment(region.front().back().getOpOperands(), to)] {
        body();
        yield();
      };
}

static Step decodeIf(Interpreter &in, scf::IfOp op) {
  bool givesScalars =
      op.getNumResults() != 0 &&
      llvm::none_of(op.getResultTypes(), llvm::IsaPred<TensorType>);
  return [&in, givesScalars, &condition = in.getScalar(op.getCondition()),
          results = in.getScalars(op.getResults()),
          ifTrue = decodeRegion(in, op.getThenRegion(), op.getResults()),
          ifFalse = decodeRegion(in, op.getElseRegion(), op.getResults())] {
    if (!givesScalars)
      in.decide(condition);
    if (condition.state != State::Failed)
      (condition.integer != 0 ? ifTrue : ifFalse)();
    if (condition.isExact())
      return;
    for (Scalar *result : results) {
      State own = result->state;
      *result = result->loosen(condition.state);
      result->dependOn(own);
    }
  };
}

static Step decodeFor(Interpreter &in, scf::ForOp op) {
  ValueRange carried = op.getRegionIterArgs();
  Step enter = in.decodeAssignment(op.getInitArgsMutable(), carried);
  return [&in, op, enter, body = decodeRegion(in, op.getRegion(), carried),
          &counter = in.getScalar(op.getInductionVar()),
          limits = in.getScalars(op->getOperands().take_front(3))]() mutable {
    Int end = in.decide(*limits[1]), step = in.decide(*limits[2]);
    enter();
    for (Int i = in.decide(*limits[0]); i < end;) {
      if (step <= 0)
        refuse("the step of a loop is ", static_cast<int64_t>(step),
               "; it must be positive");
      counter = Scalar::ofInteger(i);
      body();
      if (__builtin_add_overflow(i, step, &i))
        break;
    }
    for (auto [result, value] :
         llvm::zip(op.getResults(), op.getRegionIterArgs())) {
      in.getScalar(result) = in.getScalar(value);
      in.getArray(result) = std::exchange(in.getArray(value), {});
    }
  };
}

static Step decodeWhile(Interpreter &in, scf::WhileOp op) {
  scf::ConditionOp test = op.getConditionOp();
  MutableArrayRef<OpOperand> passed = test->getOpOperands().drop_front();
  return [&in, &condition = in.getScalar(test.getCondition()),
          enter =
              in.decodeAssignment(op->getOpOperands(), op.getBeforeArguments()),
          before = in.decode(*op.getBeforeBody()),
          proceed = in.decodeAssignment(passed, op.getAfterArguments()),
          after = decodeRegion(in, op.getAfter(), op.getBeforeArguments()),
          leave = in.decodeAssignment(passed, op.getResults())] {
    enter();
    for (before(); in.decide(condition) != 0; before()) {
      proceed();
      after();
    }
    leave();
  };
}

Step decodeControlFlow(Interpreter &in, Operation *op) {
  // Such an op means what its decomposition does.
  if (isKernelOp(op))
    return decodeRegion(in, op->getRegion(0), op->getResults());
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return decodeIf(in, branch);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return decodeFor(in, loop);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return decodeWhile(in, loop);
  return {};
}

} // namespace tercet::reference
