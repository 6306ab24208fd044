#include "compiler/codegen/KeyTests.h"

#include "compiler/codegen/Bits.h"

using namespace mlir;

namespace tercet {

static bool isOrdering(Operation *op) {
  using enum arith::CmpIPredicate;
  auto test = dyn_cast<arith::CmpIOp>(op);
  return test && llvm::is_contained({slt, sle, sgt, sge}, test.getPredicate());
}

static bool keepsSteps(Operation *op) {
  if (!isa<arith::IndexCastOp, arith::AddIOp, arith::SubIOp>(op))
    return false;
  Type type = op->getResult(0).getType();
  return type.isIndex() || type.isInteger(64);
}

std::optional<KeyTests> KeyTests::match(Stage scores, unsigned key) {
  linalg::GenericOp epilogue = scores.epilogue;
  KeyTests found;
  found.body = epilogue.getBody();
  found.keyLoop = key;
  // Positions move by 1 from key to key. Whatever is opaque moves in some other
  // way, or cannot be computed apart from the rest.
  DenseSet<Value> positions, opaque;
  for (OpOperand &operand : epilogue->getOpOperands()) {
    Value argument = epilogue.getMatchingBlockArgument(&operand);
    if (operand.get().getDefiningOp() == scores.root)
      opaque.insert(argument);
    else if (!argument.use_empty() &&
             epilogue.getMatchingIndexingMap(&operand).isFunctionOfDim(key))
      return std::nullopt;
  }
  for (Operation &op : *found.body) {
    if (op.getNumRegions() != 0)
      return std::nullopt;
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      if (index.getDim() == key)
        positions.insert(index);
      continue;
    }
    SmallVector<OpOperand *> moving;
    bool isOpaque = !isa<arith::ArithDialect>(op.getDialect());
    for (OpOperand &operand : op.getOpOperands()) {
      isOpaque |= opaque.contains(operand.get());
      if (positions.contains(operand.get()))
        moving.push_back(&operand);
    }
    if (moving.empty()) {
      if (isOpaque)
        opaque.insert_range(op.getResults());
    } else if (isOpaque || moving.size() > 1 ||
               !(keepsSteps(&op) || isOrdering(&op))) {
      return std::nullopt;
    } else if (isOrdering(&op)) {
      found.tests.push_back(moving[0]);
      opaque.insert(op.getResult(0));
    } else {
      positions.insert(op.getResult(0));
    }
  }
  return found;
}

Value KeyTests::areSteady(KernelScope &scope, SmallVector<Lanes> row,
                          Index begin, Index end) const {
  Builder &b = scope.b;
  auto evaluateAt = [&](Index key, Value value) {
    row[keyLoop] = key;
    KernelScope::Arguments known;
    for (auto index : body->getOps<linalg::IndexOp>())
      known[index] = row[index.getDim()];
    return scope.evaluate(LaneBuilder(b, 1), value, row, known).value;
  };
  auto toIndex = [&](Value position) {
    return position.getType().isIndex() ? position
                                        : Value(b.create<arith::IndexCastOp>(
                                              b.getIndexType(), position));
  };
  Index first = begin, last = end - 1;
  Value steady = flag(b, true);
  for (OpOperand *test : tests) {
    Value outcome = test->getOwner()->getResult(0);
    Value from = toIndex(evaluateAt(first, test->get())),
          to = toIndex(evaluateAt(last, test->get()));
    Value span = b.create<arith::SubIOp>(b.create<arith::MaxSIOp>(from, to),
                                         b.create<arith::MinSIOp>(from, to));
    // A position that wraps around can cross a bound twice.
    Value doesNotWrap = Index(b, span).equals(last - first);
    steady = both(b, steady,
                  both(b, doesNotWrap,
                       Bits(b, evaluateAt(first, outcome))
                           .equals(evaluateAt(last, outcome))));
  }
  return steady;
}

} // namespace tercet
