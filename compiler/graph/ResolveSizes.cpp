#include "compiler/graph/Passes.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_RESOLVESIZES
#include "compiler/graph/Passes.h.inc"

namespace {

Value resolve(tensor::DimOp op) {
  Builder b(op.getLoc(), op);
  if (std::optional<int64_t> dimension = op.getConstantIndex())
    return getSize(b, op.getSource(), *dimension);
  Index size(b, 0);
  for (auto [dimension, candidate] :
       llvm::enumerate(getSizes(b, op.getSource())))
    size = candidate.onlyIf(
        Index(b, op.getIndex()).equals(static_cast<int64_t>(dimension)), size);
  return size;
}

/// Asks for the size of each input once, at the start, and once for each name.
void shareInputSizes(func::FuncOp function) {
  auto b = Builder::atBlockBegin(function.getLoc(), &function.front());
  llvm::StringMap<Value> named;
  for (BlockArgument input : function.getArguments()) {
    if (!isa<RankedTensorType>(input.getType()))
      continue;
    SmallVector<Operation *> users(input.getUsers());
    auto names =
        function.getArgAttrOfType<ArrayAttr>(input.getArgNumber(), kDimsAttr);
    Values sizes;
    for (auto [dimension, size] : llvm::enumerate(getSizes(b, input))) {
      StringRef name =
          names ? cast<StringAttr>(names[dimension]).getValue() : "";
      sizes.push_back(name.empty() || size.getConstant()
                          ? Value(size)
                          : named.try_emplace(name, size).first->second);
    }
    for (Operation *user : users)
      if (auto op = dyn_cast<tensor::DimOp>(user))
        op.replaceAllUsesWith(sizes[op.getConstantIndex().value_or(0)]);
  }
}

/// After a check, its condition is true and sizes that it compares are equal.
/// Gives whether that changed anything.
bool useCheckedFacts(RequireOp check, DominanceInfo &dominance) {
  auto isLater = [&](OpOperand &use) {
    return dominance.properlyDominates(check.getOperation(), use.getOwner());
  };
  Value condition = check.getCondition();
  if (matchPattern(condition, m_Constant()))
    return false;
  bool changed = llvm::any_of(condition.getUses(), isLater);
  if (changed) {
    Builder b(check.getLoc(), check);
    condition.replaceUsesWithIf(
        b.create<arith::ConstantOp>(b.getBoolAttr(true)), isLater);
  }

  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() != arith::CmpIPredicate::eq ||
      getConstantIntValue(compare.getLhs()) ||
      getConstantIntValue(compare.getRhs()))
    return changed;
  Value earlier = compare.getLhs();
  Value later = compare.getRhs();
  if (earlier.getDefiningOp() &&
      dominance.properlyDominates(later, earlier.getDefiningOp()))
    std::swap(earlier, later);
  if (earlier == later || llvm::none_of(later.getUses(), isLater))
    return changed;
  later.replaceUsesWithIf(earlier, isLater);
  return true;
}

struct ResolveSizes : impl::ResolveSizesBase<ResolveSizes> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    IRRewriter rewriter(function);
    function.walk(
        [&](tensor::DimOp op) { rewriter.replaceOp(op, resolve(op)); });
    shareInputSizes(function);

    DominanceInfo dominance(function);
    eliminateCommonSubExpressions(rewriter, dominance, function);
    bool changed = false;
    function.walk(
        [&](RequireOp check) { changed |= useCheckedFacts(check, dominance); });
    function.walk([&](RequireOp check) {
      if (matchPattern(check.getCondition(), m_One())) {
        rewriter.eraseOp(check);
        changed = true;
      }
    });
    if (changed)
      eliminateCommonSubExpressions(rewriter, dominance, function);
  }
};

} // namespace
} // namespace tercet
