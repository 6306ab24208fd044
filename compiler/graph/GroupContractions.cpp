#include "compiler/graph/Lookups.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/KernelOps.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_GROUPCONTRACTIONS
#include "compiler/graph/Passes.h.inc"

namespace {

/// Where a back end has to repeat a sum as it is written, it visits them all.
constexpr int64_t kMostMatrices = 1024;

/// A gather that takes whole matrices from a stack of them.
struct MatrixGather {
  static std::optional<MatrixGather> match(Value tensor);

  Value stack;
  int64_t matrices;
  Lookup choice;
  /// How the gather's loops, and one more over the matrices, index the stack.
  AffineMap map;
};

std::optional<MatrixGather> MatrixGather::match(Value tensor) {
  auto op = tensor.getDefiningOp<GenericOp>();
  if (!op || !canComputeWhereRead(op) || ShardGrid::get(op))
    return std::nullopt;
  Operation *yield = op.getBody()->getTerminator();
  auto read = yield->getOperand(0).getDefiningOp<tensor::ExtractOp>();
  if (!read || read->getParentOp() != op)
    return std::nullopt;

  ArrayRef<int64_t> shape = read.getTensor().getType().getShape();
  SmallVector<AffineExpr> indices;
  SmallVector<std::pair<Value, int64_t>> others;
  for (auto [index, size] : llvm::zip_equal(read.getIndices(), shape)) {
    auto loop = index.getDefiningOp<linalg::IndexOp>();
    bool isWhole = loop && size > 0 && getStaticSize(op, loop.getDim()) == size;
    indices.push_back(getAffineDimExpr(
        isWhole ? loop.getDim() : op.getNumLoops(), op.getContext()));
    if (!isWhole)
      others.emplace_back(index, size);
  }
  if (others.size() != 1)
    return std::nullopt;
  auto [index, matrices] = others[0];
  Lookup choice(op, index);
  bool checksMore =
      llvm::any_of(op.getBody()->getOps<CheckIndexOp>(),
                   [&](CheckIndexOp check) { return !choice.hasStep(check); });
  if (matrices < 2 || matrices > kMostMatrices || !choice.isData() ||
      !choice.canTabulate() || checksMore)
    return std::nullopt;
  return MatrixGather{
      read.getTensor(), matrices, choice,
      AffineMap::get(op.getNumLoops() + 1, 0, indices, op.getContext())};
}

/// A copy of `op` that reads the stack in the place of its input `position`.
GenericOp buildGrouped(GenericOp op, unsigned position,
                       const MatrixGather &gather, Value ids) {
  Builder b(op.getLoc(), op);
  unsigned loop = op.getNumLoops();
  Value last = Index(b, gather.matrices - 1);
  Type sum = getElementTypeOrSelf(op.getResult(0));
  Value nothing = b.create<arith::ConstantOp>(
      sum.isInteger() ? b.getZeroAttr(sum) : b.getFloatAttr(sum, -0.0));

  auto grouped = cast<GenericOp>(b.clone(*op));
  auto maps =
      llvm::map_to_vector(op.getIndexingMapsArray(), [&](AffineMap map) {
        return AffineMap::get(loop + 1, 0, map.getResults(), b.getContext());
      });
  AffineMap gathered = maps[position];
  maps[position] = gather.map.compose(gathered.insertResult(
      b.getAffineDimExpr(loop), gathered.getNumResults()));
  grouped->setOperand(position, gather.stack);
  grouped.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  SmallVector<Attribute> iterators(op.getIteratorTypes().getValue());
  iterators.push_back(
      b.getAttr<linalg::IteratorTypeAttr>(utils::IteratorType::reduction));
  grouped.setIteratorTypesAttr(b.getArrayAttr(iterators));
  Value id = addInput(grouped, ids, gather.choice.getMap().compose(gathered));

  Operation *addition =
      grouped.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  OpOperand &term = addition->getOpOperand(addition->getOperand(0) ==
                                           grouped.getRegionOutputArgs()[0]);
  b.setInsertionPoint(addition);
  Value chosen = b.create<arith::MinUIOp>(
      b.create<arith::IndexCastOp>(b.getIndexType(), id), last);
  Value isChosen = b.create<arith::CmpIOp>(arith::CmpIPredicate::eq, chosen,
                                           b.create<linalg::IndexOp>(loop));
  term.set(b.create<arith::SelectOp>(isChosen, term.get(), nothing));
  return grouped;
}

void group(GenericOp op) {
  std::optional<Contraction> contraction = matchContraction(op);
  if (!contraction || contraction->groups || ShardGrid::get(op) ||
      !llvm::is_contained({32U, 64U},
                          contraction->getSumType().getIntOrFloatBitWidth()))
    return;
  for (const Contraction::Factor &factor : contraction->factors) {
    Value tensor = factor.operand->get();
    std::optional<MatrixGather> gather = MatrixGather::match(tensor);
    if (!gather || !factor.getIndexingMap().isProjectedPermutation())
      continue;
    Value ids = gather->choice.tabulate();
    GenericOp grouped =
        buildGrouped(op, factor.operand->getOperandNumber(), *gather, ids);
    if (grouped.getShapesToLoopsMap() && matchContraction(grouped)) {
      IRRewriter(op).replaceOp(op, grouped);
      return tensor.getDefiningOp()->erase();
    }
    grouped.erase();
    ids.getDefiningOp()->erase();
  }
}

struct GroupContractions : impl::GroupContractionsBase<GroupContractions> {
  void runOnOperation() override { getOperation().walk(group); }
};

} // namespace
} // namespace tercet
