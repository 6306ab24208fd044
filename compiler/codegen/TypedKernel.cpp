#include "compiler/codegen/TypedKernel.h"

#include "compiler/ir/Kernel.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

static Fusion describeFusion(Operation *op) {
  SmallVector<GenericOp> generics = getGenerics(op);
  Fusion fusion;
  if (auto rows = dyn_cast<RowsOp>(op)) {
    fusion.rowRank = rows.getRank();
    for (GenericOp generic : generics)
      fusion.stages.push_back({generic, {}});
    return fusion;
  }
  if (isa<ContractionOp>(op))
    fusion.contraction = matchContraction(generics[0]);
  fusion.stages.push_back({generics[0],
                           generics.size() > 1 ? generics[1] : GenericOp(),
                           fusion.contraction.has_value()});
  return fusion;
}

static Attention describeAttention(AttentionOp op) {
  auto gathers = llvm::to_vector<2>(op.getBody()->getOps<GenericOp>());
  auto parts = llvm::map_to_vector<3>(
      llvm::drop_begin(op.getBody()->without_terminator(), gathers.size()),
      [](Operation &part) { return describeFusion(&part); });
  SmallVector<StringRef> flags;
  for (auto [name, isSet] : {std::pair("causal", op.getCausal()),
                             {"window", op.getWindow()},
                             {"length", op.getLength()}})
    if (isSet)
      flags.push_back(name);
  // The op's verifier has made sure of both products.
  return {
      parts[0],
      parts[1],
      parts[2],
      AttentionProduct::get(parts[0].contraction.value(), op.getScoreRows())
          .value(),
      AttentionProduct::get(parts[2].contraction.value(), op.getOutputRows())
          .value(),
      flags.empty() ? "unknown" : llvm::join(flags, "+"),
      gathers};
}

static KernelPart describePart(Operation *op) {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    op = insert.getSource().getDefiningOp();
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return {.scatter = scatter};
  if (auto attention = dyn_cast<AttentionOp>(op))
    return {.attention = describeAttention(attention)};
  return {.fusion = describeFusion(op)};
}

/// Fills and a scatter's updates belong to a later op.
static bool isPart(Operation &op) {
  if (!isa<GenericOp>(op))
    return isKernelOp(&op) || isa<ScatterOp>(op);
  return !getFillValue(op.getResult(0)) &&
         llvm::none_of(op.getUses(), [](OpOperand &use) {
           auto scatter = dyn_cast<ScatterOp>(use.getOwner());
           return scatter && &use == &scatter.getUpdatesMutable();
         });
}

TypedKernel::TypedKernel(func::FuncOp original) : function(original.clone()) {
  if (original->hasAttr(kCompoundAttr)) {
    for (Operation &op : llvm::make_filter_range(function->front(), isPart))
      parts.push_back(describePart(&op));
  } else {
    // What it computes comes last, after the fills that it starts from.
    KernelPart::operator=(
        describePart(function->front().getTerminator()->getPrevNode()));
  }
  function->walk([](Operation *op) {
    if (isKernelOp(op))
      inlineRegion(op);
  });
}

} // namespace tercet
