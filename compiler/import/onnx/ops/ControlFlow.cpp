// If.

#include "compiler/import/onnx/emit/Names.h"
#include "compiler/import/onnx/ops/Lowerings.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::onnx_import {
namespace {

/// A branch, lowered into a block that belongs to no op yet, because the op's
/// result types depend on both branches.
struct Branch {
  std::unique_ptr<Region> region = std::make_unique<Region>();
  Tensors results;
};

LogicalResult lowerBranch(Builder &builder, const Subgraph &graph,
                          const Expr &premise, Branch &branch) {
  OpBuilder::InsertionGuard guard(builder.ir);
  Sizes::Scope scope(builder.sizes, premise);
  builder.ir.createBlock(branch.region.get());
  FailureOr<Tensors> results = graph({});
  if (failed(results))
    return failure();
  for (const Tensor &result : *results)
    branch.results.push_back({.type = result.type,
                              .shape = builder.sizes.simplify(result.shape),
                              .value = builder.materialize(result)});
  return success();
}

LogicalResult checkBranchesAgree(Builder &builder, const Tensors &lhs,
                                 const Tensors &rhs) {
  if (lhs.size() != rhs.size())
    return builder.error() << "the branches give " << lhs.size() << " and "
                           << rhs.size() << " outputs";
  for (auto [index, left, right] : llvm::enumerate(lhs, rhs))
    if (left.type != right.type || left.getRank() != right.getRank())
      return builder.error()
             << "output " << index << " is " << getTypeName(left.type)
             << " of rank " << left.getRank() << " in one branch and "
             << getTypeName(right.type) << " of rank " << right.getRank()
             << " in the other";
  return success();
}

LogicalResult lowerIf(Builder &builder, Node &node) {
  FailureOr<Expr> condition = builder.readInteger(node[0], "the condition");
  if (failed(condition))
    return failure();
  const Subgraph &thenGraph = *node.findAttribute<Subgraph>("then_branch");
  const Subgraph &elseGraph = *node.findAttribute<Subgraph>("else_branch");
  if (condition->isConstant()) {
    FailureOr<Tensors> results =
        *condition == 0 ? elseGraph({}) : thenGraph({});
    if (failed(results))
      return failure();
    node.outputs = *results;
    return success();
  }

  std::array<Branch, 2> branches;
  if (failed(lowerBranch(builder, thenGraph, *condition, branches[0])) ||
      failed(
          lowerBranch(builder, elseGraph, negation(*condition), branches[1])) ||
      failed(checkBranchesAgree(builder, branches[0].results,
                                branches[1].results)))
    return failure();

  // A size that both branches give mentions nothing that only one defines.
  SmallVector<Type> types;
  for (auto [left, right] :
       llvm::zip_equal(branches[0].results, branches[1].results)) {
    SmallVector<int64_t> shape;
    for (auto [size, other] : llvm::zip_equal(left.shape, right.shape))
      shape.push_back(size == other
                          ? size.getInt64().value_or(ShapedType::kDynamic)
                          : ShapedType::kDynamic);
    types.push_back(RankedTensorType::get(shape, getSignless(left.type)));
  }
  ImplicitLocOpBuilder &ir = builder.ir;
  auto op = ir.create<scf::IfOp>(
      types, builder.sizes.materializeCondition(*condition),
      /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [branch, region] : llvm::zip_equal(branches, op->getRegions())) {
    OpBuilder::InsertionGuard guard(ir);
    region.takeBody(*branch.region);
    ir.setInsertionPointToEnd(&region.front());
    SmallVector<Value> values;
    for (auto [result, type] : llvm::zip_equal(branch.results, types))
      values.push_back(builder.castTo(result.value, type));
    ir.create<scf::YieldOp>(values);
  }
  for (auto [value, left, right] : llvm::zip_equal(
           op.getResults(), branches[0].results, branches[1].results)) {
    Tensor output{.type = left.type, .shape = left.shape, .value = value};
    for (auto [axis, size] : llvm::enumerate(output.shape))
      if (size != right.shape[axis])
        size = builder.sizes.define(ir.create<tensor::DimOp>(value, axis));
    node.outputs.push_back(output);
  }
  return success();
}

} // namespace

void addControlFlow(LoweringTable &table) { table["If"] = lowerIf; }

} // namespace tercet::onnx_import
