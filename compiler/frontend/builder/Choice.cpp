#include "compiler/frontend/builder/Choice.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {

void Alternative::add(Builder &builder, const Tensor &result) {
  results.push_back({.type = result.type,
                     .shape = builder.sizes.simplify(result.shape),
                     .value = builder.materialize(result)});
}

Tensors join(Builder &builder, const Expr &condition, Alternative &whenTrue,
             Alternative &whenFalse) {
  // A size that both branches give mentions nothing that only one defines.
  SmallVector<Type> types;
  for (auto [left, right] :
       llvm::zip_equal(whenTrue.results, whenFalse.results)) {
    SmallVector<int64_t> shape;
    for (auto [size, other] : llvm::zip_equal(left.shape, right.shape))
      shape.push_back(size == other
                          ? size.getInt64().value_or(ShapedType::kDynamic)
                          : ShapedType::kDynamic);
    types.push_back(RankedTensorType::get(shape, getSignless(left.type)));
  }
  ImplicitLocOpBuilder &ir = builder.ir;
  auto op =
      ir.create<scf::IfOp>(types, builder.sizes.materializeCondition(condition),
                           /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [branch, region] :
       llvm::zip_equal(std::array{&whenTrue, &whenFalse}, op->getRegions())) {
    OpBuilder::InsertionGuard guard(ir);
    region.takeBody(*branch->region);
    ir.setInsertionPointToEnd(&region.front());
    SmallVector<Value> values;
    for (auto [result, type] : llvm::zip_equal(branch->results, types))
      values.push_back(builder.castTo(result.value, type));
    ir.create<scf::YieldOp>(values);
  }
  Tensors outputs;
  for (auto [value, left, right] :
       llvm::zip_equal(op.getResults(), whenTrue.results, whenFalse.results)) {
    Tensor output{.type = left.type, .shape = left.shape, .value = value};
    for (auto [axis, size] : llvm::enumerate(output.shape))
      if (size != right.shape[axis])
        size = builder.sizes.define(ir.create<tensor::DimOp>(value, axis));
    outputs.push_back(output);
  }
  return outputs;
}

} // namespace tercet::frontend
