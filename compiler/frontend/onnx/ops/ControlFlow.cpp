// If. Where a branch cannot run, or the two differ in rank, one is kept and a
// run-time check stands for the other.

#include "compiler/frontend/builder/Choice.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

constexpr int64_t kTensor = -1, kNothing = -2;

struct Branch : Alternative {
  /// For each output of the graph: a sequence's length, or one of the above.
  SmallVector<int64_t> structure;
  /// Why it cannot run, if it cannot.
  std::optional<Diagnostic> refusal;
};

/// Keeps the first error in `error`, and emits none.
FailureOr<Tensors> lowerHoldingError(Builder &builder, const Subgraph &graph,
                                     std::optional<Diagnostic> &error) {
  ScopedDiagnosticHandler handler(
      builder.ir.getContext(), [&](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
          return failure();
        if (!error)
          error = std::move(diagnostic);
        return success();
      });
  return graph({});
}

LogicalResult emit(Builder &builder, std::optional<Diagnostic> &error) {
  if (error)
    builder.ir.getContext()->getDiagEngine().emit(std::move(*error));
  return failure();
}

LogicalResult lowerBranch(Builder &builder, const Subgraph &graph,
                          const Expr &premise, Branch &branch) {
  OpBuilder::InsertionGuard guard(builder.ir);
  Sizes::Scope scope(builder.sizes, premise);
  builder.ir.createBlock(branch.region.get());
  FailureOr<Tensors> results =
      lowerHoldingError(builder, graph, branch.refusal);
  if (failed(results)) {
    if (branch.refusal && builder.fault == Builder::Fault::Operands &&
        !builder.sizes.hasOverflowed()) {
      builder.fault = Builder::Fault::None;
      builder.branches.hasDeadBranch = true;
      return success();
    }
    return emit(builder, branch.refusal);
  }
  for (const Tensor &result : *results) {
    branch.structure.push_back(result.members ? std::ssize(*result.members)
                               : result.isContainer() ? kNothing
                                                      : kTensor);
    if (result.members)
      for (const Tensor &member : *result.members)
        branch.add(builder, member);
    else if (!result.isContainer())
      branch.add(builder, result);
  }
  return success();
}

LogicalResult checkBranchesAgree(Builder &builder, const Branch &lhs,
                                 const Branch &rhs) {
  if (lhs.structure.size() != rhs.structure.size())
    return builder.error() << "the branches give " << lhs.structure.size()
                           << " and " << rhs.structure.size() << " outputs";
  if (lhs.structure != rhs.structure)
    return builder.error()
           << "the length of a sequence, or whether an optional is empty, "
              "depends on the branch; it must be known when compiling";
  for (auto [index, left, right] : llvm::enumerate(lhs.results, rhs.results))
    if (left.type != right.type)
      return builder.error() << "output " << index << " is "
                             << getTypeName(left.type) << " in one branch and "
                             << getTypeName(right.type) << " in the other";
  return success();
}

LogicalResult inlineBranch(Node &node, const Subgraph &graph) {
  FailureOr<Tensors> results = graph({});
  if (failed(results))
    return failure();
  node.outputs = *results;
  return success();
}

/// Inlines the branch that `premise` selects. A call in which the other is
/// taken fails with `message`, at `location`.
LogicalResult keepBranch(Builder &builder, Node &node, const Subgraph &graph,
                         const Expr &premise, Location location,
                         StringRef message) {
  Location own = builder.ir.getLoc();
  builder.ir.setLoc(location);
  LogicalResult required = builder.sizes.require(premise, message);
  builder.ir.setLoc(own);
  if (failed(required))
    return failure();
  // Only a branch that is itself being tried is lowered more than twice.
  bool isNested = !builder.ir.getInsertionBlock()->getParentOp();
  if (isNested && failed(builder.countRetry("Ifs that keep one branch")))
    return failure();
  return inlineBranch(node, graph);
}

LogicalResult lowerIf(Builder &builder, Node &node) {
  FailureOr<Expr> condition = builder.readInteger(node[0], "the condition");
  if (failed(condition))
    return failure();
  std::array graphs = {*node.findAttribute<Subgraph>("then_branch"),
                       *node.findAttribute<Subgraph>("else_branch")};
  std::array premises = {*condition, negation(*condition)};
  if (condition->isConstant())
    return inlineBranch(node, graphs[*condition == 0]);

  std::array<Branch, 2> branches;
  for (auto [graph, premise, branch] :
       llvm::zip_equal(graphs, premises, branches))
    if (failed(lowerBranch(builder, graph, premise, branch)))
      return failure();
  if (branches[0].refusal && branches[1].refusal)
    return emit(builder, branches[0].refusal);
  for (auto [dead, branch] : llvm::enumerate(branches))
    if (const std::optional<Diagnostic> &refusal = branch.refusal)
      return keepBranch(builder, node, graphs[1 - dead], premises[1 - dead],
                        NameLoc::get(builder.ir.getStringAttr(
                            describeLocation(refusal->getLocation()) + ": " +
                            refusal->str())),
                        "this call takes the branch that holds that node");

  if (failed(checkBranchesAgree(builder, branches[0], branches[1])))
    return failure();
  if (std::ranges::equal(branches[0].results, branches[1].results, {},
                         &Tensor::getRank, &Tensor::getRank)) {
    Tensors flat = join(builder, *condition, branches[0], branches[1]);
    const Tensor *next = flat.begin();
    MLIRContext *context = builder.ir.getContext();
    for (int64_t length : branches[0].structure)
      if (length >= 0) {
        node.outputs.push_back(
            Tensor::ofSequence(context, {next, next + length}));
        next += length;
      } else {
        node.outputs.push_back(length == kTensor ? *next++
                                                 : Tensor::ofNothing(context));
      }
    return success();
  }
  Location location = builder.ir.getLoc();
  if (!builder.branches.hasDeadBranch)
    builder.branches.undecided.insert(location);
  bool keepsElse = builder.branches.keepElse.contains(location);
  return keepBranch(
      builder, node, graphs[keepsElse], premises[keepsElse], location,
      llvm::formatv("this call takes the {0} branch, whose outputs have other "
                    "ranks than the rest of the model was compiled for",
                    keepsElse ? "then" : "else")
          .str());
}

} // namespace

Tensor chooseIf(Builder &builder, const Expr &condition,
                const std::function<Tensor()> &whenTrue,
                const std::function<Tensor()> &whenFalse) {
  Subgraph first = [&](ArrayRef<Tensor>) { return Tensors{whenTrue()}; };
  Subgraph second = [&](ArrayRef<Tensor>) { return Tensors{whenFalse()}; };
  return lowerUnchecked(
      builder, "If",
      Tensor::ofElements(builder.ir.getI1Type(), {}, {condition}),
      {{"then_branch", first}, {"else_branch", second}});
}

void addControlFlow(LoweringTable &table) { table["If"] = lowerIf; }

} // namespace tercet::frontend
