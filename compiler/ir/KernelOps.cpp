#include "compiler/ir/KernelOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

SmallVector<GenericOp> getGenerics(Operation *op) {
  SmallVector<GenericOp> generics;
  op->walk([&](GenericOp generic) { generics.push_back(generic); });
  return generics;
}

void inlineRegion(Operation *op) {
  IRRewriter rewriter(op);
  Block &body = op->getRegion(0).front();
  Operation *results = body.getTerminator();
  rewriter.inlineBlockBefore(&body, op);
  rewriter.replaceOp(op, results->getOperands());
  rewriter.eraseOp(results);
}

/// Whether the first `rank` loops index the first `rank` dimensions, and no
/// others.
static bool startsWithRow(AffineMap map, unsigned rank) {
  if (map.getNumResults() < rank)
    return false;
  for (unsigned loop = 0; loop < rank; ++loop)
    if (map.getResult(loop) != getAffineDimExpr(loop, map.getContext()) ||
        map.getSliceMap(rank, map.getNumResults() - rank).isFunctionOfDim(loop))
      return false;
  return true;
}

bool writesRows(GenericOp op, unsigned rank) {
  return isRegular(op) && !matchContraction(op) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return startsWithRow(op.getMatchingIndexingMap(&init), rank);
         });
}

bool readsRow(OpOperand &use, unsigned rank) {
  auto user = dyn_cast<GenericOp>(use.getOwner());
  return user && writesRows(user, rank) &&
         startsWithRow(user.getMatchingIndexingMap(&use), rank);
}

bool canComputeWhereRead(GenericOp op) {
  return op.getNumResults() == 1 && op->hasOneUse() && isElementwise(op) &&
         op.getIndexingMapsArray().back().isIdentity() &&
         op.getRegionOutputArgs().front().use_empty() &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &step) {
           return OpTrait::hasElementwiseMappableTraits(&step) ||
                  isa<CheckIndexOp, linalg::IndexOp, tensor::ExtractOp>(step);
         });
}

std::optional<AttentionProduct>
AttentionProduct::get(const Contraction &contraction, ArrayRef<int64_t> rows) {
  // The parallel loops come first: the rows and n.
  auto k = static_cast<unsigned>(rows.size() + 1);
  if (rows.empty() || contraction.groups || !contraction.getSumType().isF32() ||
      !llvm::equal(contraction.depth, ArrayRef(k)) ||
      llvm::is_contained(rows, k))
    return std::nullopt;
  unsigned n = 0;
  while (llvm::is_contained(rows, n))
    ++n;
  auto [a, b] = contraction.factors;
  if (llvm::is_contained(a.ownLoops, n))
    std::swap(a, b);
  if (!llvm::is_contained(a.ownLoops, rows.back()) ||
      !llvm::is_contained(b.ownLoops, n))
    return std::nullopt;
  return AttentionProduct{a, b, llvm::to_vector_of<unsigned>(rows), n, k};
}

/// `passed` indexes the scores, or what the softmax makes of them.
static std::optional<AttentionProduct> matchProduct(GenericOp op,
                                                    AffineMap passed) {
  std::optional<Contraction> contraction = matchContraction(op);
  if (!contraction || !passed.isProjectedPermutation() ||
      passed.getNumResults() != op.getNumParallelLoops())
    return std::nullopt;
  SmallVector<int64_t> rows;
  for (unsigned dimension = 0; dimension + 1 < passed.getNumResults();
       ++dimension)
    rows.push_back(passed.getDimPosition(dimension));
  return AttentionProduct::get(*contraction, rows);
}

std::optional<AttentionProduct> AttentionProduct::matchScores(GenericOp product,
                                                              GenericOp last) {
  if (last.getNumResults() != 1)
    return std::nullopt;
  return matchProduct(product,
                      last.getIndexingMapMatchingResult(last->getResult(0)));
}

std::optional<AttentionProduct>
AttentionProduct::matchOutput(OpOperand &shares) {
  auto op = dyn_cast<GenericOp>(shares.getOwner());
  if (!op)
    return std::nullopt;
  std::optional<AttentionProduct> product =
      matchProduct(op, op.getMatchingIndexingMap(&shares));
  // B must not see them, even as a parameter.
  if (!product || product->a.operand != &shares ||
      product->b.operand == &shares ||
      llvm::is_contained(product->b.parameters, &shares))
    return std::nullopt;
  return product;
}

static LogicalResult verifyResults(Operation *op) {
  Block &body = op->getRegion(0).front();
  if (body.empty() || !isa<ResultsOp>(body.back()) ||
      body.back().getOperandTypes() != op->getResultTypes())
    return op->emitOpError(
        "must end with a `tercet.results` of its result types");
  return success();
}

static LogicalResult verifyGenerics(Operation *op) {
  if (failed(verifyResults(op)))
    return failure();
  auto members = op->getRegion(0).front().without_terminator();
  if (members.empty() || !llvm::all_of(members, [](Operation &member) {
        return isa<GenericOp>(member) && isRegular(cast<GenericOp>(member));
      }))
    return op->emitOpError(
        "must hold generics that write each element once, and nothing else");
  return success();
}

static LogicalResult verifyReduction(Operation *op) {
  if (failed(verifyGenerics(op)))
    return failure();
  SmallVector<GenericOp> generics = getGenerics(op);
  if (generics.size() > 2 || generics[0].getNumReductionLoops() == 0 ||
      !llvm::equal(op->getRegion(0).front().back().getOperands(),
                   generics.back().getResults()))
    return op->emitOpError("must hold a reduction and at most an epilogue, and "
                           "give the last one's results");
  if (generics.size() == 1)
    return success();
  GenericOp epilogue = generics[1];
  if (!generics[0]->hasOneUse() || !isElementwise(epilogue) ||
      generics[0]->use_begin()->getOwner() != epilogue ||
      !epilogue.getMatchingIndexingMap(&*generics[0]->use_begin()).isIdentity())
    return op->emitOpError("needs an epilogue that is elementwise, and reads "
                           "the sums once and in place");
  return success();
}

LogicalResult ReductionOp::verifyRegions() { return verifyReduction(*this); }

LogicalResult ContractionOp::verifyRegions() {
  if (failed(verifyReduction(*this)))
    return failure();
  std::optional<Contraction> found = matchContraction(getGenerics(*this)[0]);
  if (!found)
    return emitOpError("must start with a sum of products of two factors");
  if (!llvm::equal(getBatch(), found->batch) ||
      !llvm::equal(getRows(), found->factors[0].ownLoops) ||
      !llvm::equal(getColumns(), found->factors[1].ownLoops) ||
      !llvm::equal(getDepth(), found->depth) ||
      getGroup().has_value() != found->groups.has_value() ||
      (found->groups && getGroup() != found->groups->loop))
    return emitOpError("gives its loops other roles than its product does");
  return success();
}

LogicalResult RowsOp::verifyRegions() {
  if (failed(verifyGenerics(*this)))
    return failure();
  for (GenericOp op : getGenerics(*this))
    if (!writesRows(op, getRank()) ||
        llvm::any_of(op->getUses(), [&](OpOperand &use) {
          return !isa<ResultsOp>(use.getOwner()) && !readsRow(use, getRank());
        }))
      return emitOpError("may only pass rows from one generic to another");
  return success();
}

LogicalResult AttentionOp::verifyRegions() {
  if (failed(verifyResults(*this)))
    return failure();
  auto members = llvm::to_vector(
      llvm::make_pointer_range(getBody()->without_terminator()));
  auto gathers = ArrayRef(members).take_while(llvm::IsaPred<GenericOp>);
  auto parts = ArrayRef(members).drop_front(gathers.size());
  if (parts.size() != 3 || !isa<ContractionOp>(parts[0]) ||
      !isa<RowsOp>(parts[1]) || !isa<ContractionOp>(parts[2]))
    return emitOpError("must hold a contraction, rows and a contraction");
  unsigned rank = cast<RowsOp>(parts[1]).getRank();
  auto isRowOfSoftmax = [&](OpOperand &use) {
    return use.getOwner()->getParentOp() == parts[1] && readsRow(use, rank);
  };
  if (!llvm::all_of(parts[0]->getUses(), isRowOfSoftmax) ||
      !parts[1]->hasOneUse() ||
      parts[1]->use_begin()->getOwner() != getGenerics(parts[2])[0] ||
      !llvm::equal(getBody()->back().getOperands(), parts[2]->getResults()))
    return emitOpError("must pass the scores to the softmax alone, and its "
                       "result to the output's product");
  SmallVector<GenericOp> first = getGenerics(parts[0]);
  auto scores = AttentionProduct::matchScores(first.front(), first.back());
  auto output = AttentionProduct::matchOutput(*parts[1]->use_begin());
  if (!scores || !output || !llvm::equal(getScoreRows(), scores->rows) ||
      !llvm::equal(getOutputRows(), output->rows) ||
      scores->rows.size() != rank || output->rows.size() != rank)
    return emitOpError(
        "needs contractions in f32 whose rows are those of the softmax");
  for (Operation *gather : gathers)
    if (!canComputeWhereRead(cast<GenericOp>(gather)) || holdsCheck(gather) ||
        !llvm::is_contained({scores->b.operand, output->b.operand},
                            &*gather->use_begin()))
      return emitOpError("may only gather its keys and values, with no check");
  return success();
}

} // namespace tercet
