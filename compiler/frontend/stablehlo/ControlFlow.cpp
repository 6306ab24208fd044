// while, if and case.

#include "compiler/frontend/builder/Choice.h"
#include "compiler/frontend/builder/Repeat.h"
#include "compiler/frontend/stablehlo/Importer.h"
#include "compiler/frontend/stablehlo/Lowerings.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// A loop carries only what it changes, so weights and sizes stay what they
/// are. One that counts up to a fixed end, as JAX's `scan` and `fori_loop` do,
/// counts on the host.
class While {
public:
  explicit While(Instruction &op)
      : op(op), condition(op.op->getRegion(0)), body(op.op->getRegion(1)) {}

  LogicalResult lower() {
    findCounter();
    Turn start;
    for (auto [i, operand] : llvm::enumerate(op.operands))
      if (counter != i && !isFixed(i)) {
        carried.push_back(i);
        start.state.push_back(operand);
      }
    if (failed(decide(op.operands, start)))
      return failure();
    FailureOr<Turn> last = repeat(
        op.builder, count, start,
        [&](const Expr &iteration, const Tensors &state) -> FailureOr<Turn> {
          FailureOr<Tensors> next =
              op.importer.lower(body, assemble(iteration, state));
          Turn turn;
          if (failed(next) || failed(decide(*next, turn)))
            return failure();
          for (size_t i : carried)
            turn.state.push_back((*next)[i]);
          return turn;
        });
    if (failed(last))
      return failure();
    op.results = assemble(max(count, 0), last->state);
    return success();
  }

private:
  bool isFixed(size_t i) const {
    return getReturned(body)[i] == body.getArgument(i);
  }

  /// The one integer of a value that is the same in every iteration.
  std::optional<Expr> findFixed(Value value) const {
    std::optional<Tensor> tensor = op.importer.find(value);
    if (auto argument = dyn_cast<BlockArgument>(value);
        argument && argument.getOwner()->getParentOp() == op.op &&
        isFixed(argument.getArgNumber()))
      tensor = op[argument.getArgNumber()];
    if (!tensor || tensor->getRank() != 0 || !isIndexType(tensor->type))
      return std::nullopt;
    return op.builder.readInteger(*tensor, "a bound");
  }

  void findCounter() {
    Operation *test = getReturned(condition)[0].getDefiningOp();
    if (!test || getKey(test) != "compare" || test->getNumOperands() != 2 ||
        OpReader(test).getText("comparison_direction") != "LT")
      return;
    auto argument = dyn_cast<BlockArgument>(test->getOperand(0));
    if (!argument || argument.getParentRegion() != &condition)
      return;
    size_t i = argument.getArgNumber();
    Operation *step = getReturned(body)[i].getDefiningOp();
    if (!step || getKey(step) != "add" || step->getNumOperands() != 2 ||
        step->getOperand(0) != body.getArgument(i) || op[i].getRank() != 0 ||
        !isIndexType(op[i].type) || !fitsOnHost(op[i].type, {}) ||
        findFixed(step->getOperand(1)) != Expr(1))
      return;
    if (std::optional<Expr> end = findFixed(test->getOperand(1))) {
      counter = i;
      first = op.readIntegers(i, 1)[0];
      count = *end - first;
    }
  }

  Tensors assemble(const Expr &iteration, const Tensors &state) const {
    Tensors all = op.operands;
    for (auto [i, tensor] : llvm::zip_equal(carried, state))
      all[i] = tensor;
    if (counter)
      all[*counter] =
          Tensor::ofElements(all[*counter].type, {}, {first + iteration});
    return all;
  }

  LogicalResult decide(const Tensors &values, Turn &turn) const {
    if (counter)
      return success();
    FailureOr<Tensors> flag = op.importer.lower(condition, values);
    if (failed(flag))
      return failure();
    FailureOr<Expr> proceeds =
        op.builder.readInteger(flag->front(), "the condition");
    turn.proceeds = proceeds.value_or(0);
    return proceeds;
  }

  Instruction &op;
  Region &condition, &body;
  SmallVector<size_t> carried;
  std::optional<size_t> counter;
  Expr first, count = INT64_MAX;
};

LogicalResult lowerWhile(Instruction &op) {
  MutableArrayRef<Region> regions = op.op->getRegions();
  size_t count = op.operands.size();
  if (!op.expect(
          regions.size() == 2 && regions[0].getNumArguments() == count &&
              regions[1].getNumArguments() == count &&
              getReturned(regions[1]).size() == count &&
              getReturned(regions[0]).size() == 1 &&
              getElementTypeOrSelf(getReturned(regions[0])[0]).isInteger(1),
          "a condition and a body on its operands"))
    return failure();
  return While(op).lower();
}

/// Takes the region at `index` among those from `first` up to `end`. Halving
/// keeps the branches shallow.
FailureOr<Tensors> chooseRegion(Instruction &op, const Expr &index,
                                unsigned first, unsigned end) {
  Builder &builder = op.builder;
  if (first + 1 == end)
    return op.importer.lower(op.op->getRegion(first), {});
  unsigned middle = (first + end) / 2;
  Expr isEarly = builder.sizes.simplify(less(index, middle));
  auto choose = [&](bool early) {
    return chooseRegion(op, index, early ? first : middle,
                        early ? middle : end);
  };
  if (isEarly.isConstant())
    return choose(isEarly == 1);
  std::array<Alternative, 2> branches;
  for (auto [side, branch] : llvm::enumerate(branches)) {
    OpBuilder::InsertionGuard guard(builder.ir);
    Sizes::Scope scope(builder.sizes, side == 0 ? isEarly : negation(isEarly));
    builder.ir.createBlock(branch.region.get());
    FailureOr<Tensors> results = choose(side == 0);
    if (failed(results))
      return failure();
    for (const Tensor &result : *results)
      branch.add(builder, result);
  }
  if (!op.expect(std::ranges::equal(branches[0].results, branches[1].results,
                                    [](const Tensor &x, const Tensor &y) {
                                      return x.type == y.type &&
                                             x.getRank() == y.getRank();
                                    }),
                 "branches that give the same types"))
    return failure();
  return join(builder, isEarly, branches[0], branches[1]);
}

/// An index out of range takes the last branch.
LogicalResult lowerCase(Instruction &op) {
  unsigned count = op.op->getNumRegions();
  if (!op.expect(count > 0 && op[0].type.isInteger(), "an index and a branch"))
    return failure();
  FailureOr<Expr> given = op.builder.readInteger(op[0], "the index");
  if (failed(given))
    return failure();
  Expr index = getKey(op.op) == "if" ? negation(*given)
                                     : select(less(*given, 0), count, *given);
  FailureOr<Tensors> results = chooseRegion(op, index, 0, count);
  op.results = results.value_or(Tensors());
  return results;
}

} // namespace

void addControlFlow(LoweringTable &table) {
  table["case"] = table["if"] = {lowerCase, 1, Lowering::kAny};
  table["while"] = {lowerWhile, Lowering::kAny, Lowering::kAny};
}

} // namespace tercet::frontend::stablehlo
