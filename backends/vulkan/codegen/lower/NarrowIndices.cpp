#include "backends/vulkan/codegen/lower/Passes.h"
#include "backends/vulkan/codegen/lower/Range.h"
#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_NARROWINDICES
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

using namespace arith;

CmpIPredicate makeUnsigned(CmpIPredicate predicate) {
  using enum CmpIPredicate;
  switch (predicate) {
  case slt:
    return ult;
  case sle:
    return ule;
  case sgt:
    return ugt;
  case sge:
    return uge;
  default:
    return predicate;
  }
}

/// Ops that it replaces are left without uses.
class Narrower {
public:
  explicit Narrower(func::FuncOp function)
      : b(function.getLoc(), function.getContext()) {
    for (BlockArgument argument : function.getArguments())
      if (auto range = function.getArgAttrOfType<DenseI64ArrayAttr>(
              argument.getArgNumber(), kRangeAttr))
        ranges[argument] = {range[0], range[1]};
    visit(function.front());
    for (auto [loop, isNarrow] : loops)
      convertToWhile(loop, isNarrow);
  }

private:
  Range get(Value value) const { return ranges.lookup(value); }

  /// The low half, which is built where `value` is.
  Value getLow(Value value) {
    if (Value known = lows.lookup(value))
      return known;
    Operation *op = value.getDefiningOp();
    Values operands;
    if (isa_and_present<AddIOp, AndIOp, MulIOp, OrIOp, SelectOp, SubIOp,
                        XOrIOp>(op) ||
        (isa_and_present<ShLIOp>(op) && get(op->getOperand(1)).isWithin(0, 31)))
      for (Value operand : op->getOperands())
        operands.push_back(operand.getType().isInteger(1) ? operand
                                                          : getLow(operand));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(value);
    if (!operands.empty())
      return lows[value] = buildLike(op, operands);
    return lows[value] = Bits(b, value).resize(32);
  }

  Value buildLike(Operation *op, ValueRange operands) {
    return b
        .create(op->getLoc(), op->getName().getIdentifier(), operands,
                b.getI32Type())
        ->getResult(0);
  }

  /// Null if the op needs all its bits. Anything else is never negative, unless
  /// `isSigned`.
  Value narrowBinary(Operation *op, bool &isSigned) {
    Range x = get(op->getOperand(0)), y = get(op->getOperand(1));
    isSigned = !x.isUnsignedWord() || !y.isUnsignedWord();
    if (isSigned && (!x.isSignedWord() || !y.isSignedWord() ||
                     !isa<CmpIOp, MaxSIOp, MinSIOp>(op)))
      return {};
    if (isa<ShRSIOp, ShRUIOp>(op) && y.most > 31)
      return {};
    Bits left(b, getLow(op->getOperand(0))),
        right(b, getLow(op->getOperand(1)));
    if (auto comparison = dyn_cast<CmpIOp>(op))
      return b.create<CmpIOp>(isSigned
                                  ? comparison.getPredicate()
                                  : makeUnsigned(comparison.getPredicate()),
                              left, right);
    if (isSigned || isa<RemUIOp>(op))
      return buildLike(op, Values{left, right});
    if (isa<DivSIOp, DivUIOp>(op))
      return b.create<DivUIOp>(left, right);
    return isa<MaxSIOp>(op)   ? left.max(right)
           : isa<MinSIOp>(op) ? left.min(right)
                              : left >> right;
  }

  void narrow(Operation *op) {
    if (op->getNumResults() != 1)
      return;
    Value result = op->getResult(0);
    if (result.getType().isInteger(64))
      ranges[result] =
          Range::infer(op, [&](Value value) { return get(value); });
    if (op->getNumOperands() == 0 || !op->getOperand(0).getType().isInteger(64))
      return;
    b.setInsertionPoint(op);
    if (isa<TruncIOp>(op) && result.getType().isInteger(32))
      return result.replaceAllUsesWith(getLow(op->getOperand(0)));
    if (!isa<CmpIOp, DivSIOp, DivUIOp, MaxSIOp, MinSIOp, RemUIOp, ShRSIOp,
             ShRUIOp>(op))
      return;
    bool isSigned = false;
    Value narrowed = narrowBinary(op, isSigned);
    if (!narrowed)
      return;
    Value whole = narrowed;
    if (isa<CmpIOp>(op)) {
      comparisons[narrowed] = cast<CmpIOp>(op);
    } else {
      whole = Bits(b, narrowed).resize(64, isSigned);
      Range range = get(result);
      ranges[whole] = range;
      lows[whole] = narrowed;
    }
    result.replaceAllUsesWith(whole);
  }

  /// Lowers the bounds of what `condition` says is less than something.
  void assume(Value condition, SmallVector<std::pair<Value, Range>> &before) {
    if (auto conjunction = condition.getDefiningOp<AndIOp>())
      for (Value part : conjunction->getOperands())
        assume(part, before);
    CmpIOp test = comparisons.lookup(condition);
    if (!test)
      test = condition.getDefiningOp<CmpIOp>();
    if (!test || test.getPredicate() != CmpIPredicate::slt)
      return;
    Range range = get(test.getLhs());
    before.emplace_back(test.getLhs(), range);
    range.most = std::clamp(get(test.getRhs()).most, range.least, range.most);
    ranges[test.getLhs()] = range;
  }

  void enter(scf::ForOp loop) {
    Range begin = get(loop.getLowerBound()), end = get(loop.getUpperBound());
    Range step = get(loop.getStep());
    if (step.least >= 0)
      ranges[loop.getInductionVar()] = {begin.least,
                                        std::max(begin.least, end.most)};
    bool isNarrow = begin.isUnsignedWord() && step.isUnsignedWord() &&
                    end.isWithin(0, UINT32_MAX - step.most);
    if (isNarrow)
      for (OpOperand &bound : loop->getOpOperands().take_front(3))
        bound.set(getLow(bound.get()));
    loops.emplace_back(loop, isNarrow);
  }

  void visit(Block &block) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      narrow(op);
      if (auto loop = dyn_cast<scf::ForOp>(op))
        enter(loop);
      for (Region &region : op->getRegions()) {
        SmallVector<std::pair<Value, Range>> before;
        if (isa<scf::IfOp>(op) && region.getRegionNumber() == 0)
          assume(op->getOperand(0), before);
        for (Block &nested : region)
          visit(nested);
        for (auto [value, range] : llvm::reverse(before))
          ranges[value] = range;
      }
    }
  }

  void convertToWhile(scf::ForOp loop, bool isNarrow) {
    b.setInsertionPoint(loop);
    Values start = {loop.getLowerBound()};
    llvm::append_range(start, loop.getInitArgs());
    auto converted = b.create<scf::WhileOp>(ValueRange(start).getTypes(), start,
                                            nullptr, nullptr);
    b.setInsertionPointToStart(converted.getBeforeBody());
    b.create<scf::ConditionOp>(
        b.create<CmpIOp>(isNarrow ? CmpIPredicate::ult : CmpIPredicate::slt,
                         converted.getBeforeArguments()[0],
                         loop.getUpperBound()),
        converted.getBeforeArguments());

    Block *body = converted.getAfterBody();
    b.setInsertionPointToStart(body);
    Values arguments(body->getArguments());
    Bits counter(b, arguments[0]);
    arguments[0] = isNarrow ? counter.resize(64) : counter;
    IRRewriter rewriter(b);
    rewriter.mergeBlocks(loop.getBody(), body, arguments);
    b.setInsertionPoint(body->getTerminator());
    body->getTerminator()->insertOperands(0, Value(counter + loop.getStep()));
    rewriter.replaceOp(loop, converted.getResults().drop_front());
  }

  Builder b;
  DenseMap<Value, Range> ranges;
  DenseMap<Value, Value> lows;
  /// What each narrowed comparison was.
  DenseMap<Value, CmpIOp> comparisons;
  /// With whether the bounds have been narrowed.
  SmallVector<std::pair<scf::ForOp, bool>> loops;
};

struct NarrowIndices : impl::NarrowIndicesBase<NarrowIndices> {
  void runOnOperation() override { Narrower{getOperation()}; }
};

} // namespace
} // namespace tercet::vulkan
