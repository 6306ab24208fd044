#include "compiler/graph/Lookups.h"

#include "compiler/ir/Generics.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

Lookup::Lookup(GenericOp op, Value index)
    : op(op), index(index), loops(op.getNumLoops()) {
  visit(index);
}

void Lookup::visit(Value value) {
  Operation *step = value.getDefiningOp();
  if (value.getParentBlock() != op.getBody() || steps.contains(step))
    return;
  if (!step) {
    OpOperand *input = op.getMatchingOpOperand(cast<BlockArgument>(value));
    inputs.insert(input);
    loops |= ~getUnusedDimsBitVector(op.getMatchingIndexingMap(input));
    return;
  }
  if (auto loop = dyn_cast<linalg::IndexOp>(step))
    loops.set(loop.getDim());
  for (Value operand : step->getOperands())
    visit(operand);
  steps.insert(step);
}

bool Lookup::isData() const {
  return !inputs.empty() ||
         llvm::any_of(steps, llvm::IsaPred<tensor::ExtractOp>);
}

bool Lookup::canTabulate() const {
  return llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned loop) {
    return loops[loop] || getStaticSize(op, loop).value_or(0) > 0;
  });
}

AffineMap Lookup::getMap() const {
  return AffineMap::getMultiDimIdentityMap(loops.size(), op.getContext())
      .dropResults(~loops);
}

Value Lookup::tabulate() const {
  Builder b(op.getLoc(), op);
  Value whole = op.getDpsInits()[0];
  SmallVector<int64_t> shape;
  SmallVector<Index> sizes;
  for (unsigned loop : loops.set_bits()) {
    shape.push_back(cast<ShapedType>(whole.getType()).getDimSize(loop));
    sizes.push_back(getSize(b, whole, loop));
  }
  Values tensors;
  SmallVector<AffineMap> maps;
  for (OpOperand *input : inputs) {
    tensors.push_back(input->get());
    maps.push_back(compressDims(op.getMatchingIndexingMap(input), ~loops));
  }
  maps.push_back(b.getMultiDimIdentityMap(shape.size()));

  auto build = [&](OpBuilder &body, Location loc, ValueRange elements) {
    IRMapping mapping;
    for (auto [input, element] : llvm::zip(inputs, elements))
      mapping.map(op.getMatchingBlockArgument(input), element);
    for (Operation *step : steps)
      if (auto loop = dyn_cast<linalg::IndexOp>(body.clone(*step, mapping)))
        loop.setDim(llvm::count_if(loops.set_bits(), [&](unsigned kept) {
          return kept < loop.getDim();
        }));
    body.create<linalg::YieldOp>(
        loc, Value(body.create<arith::IndexCastOp>(
                 loc, b.getI64Type(), mapping.lookupOrDefault(index))));
  };
  auto type = RankedTensorType::get(shape, b.getI64Type());
  return b
      .create<GenericOp>(type, tensors, createEmpty(b, type, sizes), maps,
                         SmallVector<utils::IteratorType>(
                             shape.size(), utils::IteratorType::parallel),
                         build)
      .getResult(0);
}

Value addInput(GenericOp op, Value tensor, AffineMap map) {
  int64_t last = op.getNumDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + last, map);
  op.getInputsMutable().append(tensor);
  op.setIndexingMapsAttr(OpBuilder(op).getAffineMapArrayAttr(maps));
  return op.getBody()->insertArgument(last, getElementTypeOrSelf(tensor),
                                      tensor.getLoc());
}

} // namespace tercet
