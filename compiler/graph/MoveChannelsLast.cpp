// Each sliding-window op is rewritten to read and write channels-last tensors,
// between transposes. The transpose after it then sinks through the ops that
// follow until the next such op absorbs it.

#include "compiler/graph/Decoding.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

using namespace mlir;
using linalg::GenericOp;
using linalg::TransposeOp;

namespace tercet {
#define GEN_PASS_DEF_MOVECHANNELSLAST
#include "compiler/graph/Passes.h.inc"

namespace {

using Order = SmallVector<int64_t>;

RankedTensorType permute(Type type, ArrayRef<int64_t> order) {
  auto tensor = cast<RankedTensorType>(type);
  return tensor.clone(applyPermutation(tensor.getShape(), order));
}

/// The order in which the source of `op` stores the dimensions of its result.
Order getStoredOrder(TransposeOp op) {
  return invertPermutationVector(op.getPermutation());
}

Value transpose(Builder &b, Value tensor, ArrayRef<int64_t> order) {
  auto previous = tensor.getDefiningOp<TransposeOp>();
  if (previous && llvm::equal(getStoredOrder(previous), order))
    return previous.getInput();
  Value empty = createEmpty(b, permute(tensor.getType(), order),
                            applyPermutation(getSizes(b, tensor), order));
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return empty;
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return b.create<linalg::FillOp>(fill.value(), empty).getResult(0);
  // The contraction would take in both ops, and read the bytes as they lie.
  if (auto decode = tensor.getDefiningOp<GenericOp>();
      decodesBytes(decode) &&
      !matchPattern(decode.getInputs()[0], m_Constant())) {
    Value bytes = transpose(b, decode.getInputs()[0], order);
    return clone(b, decode.getOperation(), empty.getType(), {bytes, empty})
        ->getResult(0);
  }
  return b.create<TransposeOp>(tensor, empty, order)->getResult(0);
}

/// Makes `stored`, which holds the dimensions of `original` in `order`, serve
/// the users of `original`. The two may be one value that was retyped.
void replaceWithStored(Value original, Value stored, ArrayRef<int64_t> order) {
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(original.getUses()));
  Builder b(stored.getLoc(), stored.getContext());
  b.setInsertionPointAfterValue(stored);
  Value restored = transpose(b, stored, invertPermutationVector(order));
  for (OpOperand *use : uses)
    use->set(restored);
}

void storeOperandAs(Builder &b, GenericOp op, OpOperand &operand,
                    ArrayRef<int64_t> order) {
  if (isIdentityPermutation(order))
    return;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap &map = maps[operand.getOperandNumber()];
  map = map.getSubMap(SmallVector<unsigned>(order));
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  operand.set(transpose(b, operand.get(), order));
  if (op.isDpsInit(&operand)) {
    Value result = op.getTiedOpResult(&operand);
    result.setType(operand.get().getType());
    replaceWithStored(result, result, order);
  }
}

/// The order that puts an image's channels last, if `map` slides a window over
/// the trailing dimensions of one.
std::optional<Order> getChannelsLastOrder(AffineMap map) {
  int64_t rank = map.getNumResults();
  int64_t firstSpatial = rank;
  while (firstSpatial > 2 &&
         isa<AffineBinaryOpExpr>(map.getResult(firstSpatial - 1)))
    --firstSpatial;
  if (firstSpatial == rank)
    return std::nullopt;
  Order order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin() + 1, order.begin() + firstSpatial, order.end());
  return order;
}

/// Stores each result in the order in which `input` is. Dimensions that it does
/// not index, such as a convolution's filters, go last.
void storeResultsLike(Builder &b, GenericOp op, OpOperand &input) {
  ArrayRef<AffineExpr> exprs = op.getMatchingIndexingMap(&input).getResults();
  for (OpOperand &init : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    auto place = [&](int64_t dimension) {
      return llvm::find_if(exprs, [&](AffineExpr expr) {
        return expr.isFunctionOfDim(map.getDimPosition(dimension));
      });
    };
    Order order = llvm::to_vector(llvm::seq<int64_t>(map.getNumResults()));
    llvm::stable_sort(
        order, [&](int64_t x, int64_t y) { return place(x) < place(y); });
    storeOperandAs(b, op, init, order);
  }
}

/// A depthwise convolution's filter is read along the image's channels.
void storeFiltersLike(Builder &b, GenericOp op, OpOperand &image) {
  AffineExpr channel;
  for (auto [expr, size] : llvm::zip(
           op.getMatchingIndexingMap(&image).getResults(), op.getShape(&image)))
    if (size != 1)
      channel = expr;
  if (!channel || !op.getMatchingIndexingMap(op.getDpsInitOperand(0))
                       .getResultPosition(channel))
    return;
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    Order order = llvm::to_vector(llvm::seq<int64_t>(map.getNumResults()));
    std::ranges::stable_partition(order, [&](int64_t dimension) {
      return map.getResult(dimension) != channel;
    });
    storeOperandAs(b, op, *input, order);
  }
}

void visit(Builder &b, GenericOp op) {
  if (!isRegular(op))
    return;
  OpOperand *leader = nullptr;
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    std::optional<Order> order = getChannelsLastOrder(map);
    auto source = input->get().getDefiningOp<TransposeOp>();
    if (order && op.getNumReductionLoops() > 0) {
      storeOperandAs(b, op, *input, *order);
      leader = input;
    } else if (source) {
      storeOperandAs(b, op, *input, getStoredOrder(source));
      if (!leader && map.isPermutation())
        leader = input;
    }
  }
  if (leader && op.getNumReductionLoops() > 0)
    storeFiltersLike(b, op, *leader);
  if (leader)
    storeResultsLike(b, op, *leader);
}

void visit(Builder &b, tensor::PadOp op) {
  auto source = op.getSource().getDefiningOp<TransposeOp>();
  Value padding = op.getConstantPaddingValue();
  if (!source || !padding)
    return;
  if (padding.getParentRegion() == &op.getRegion())
    padding = b.clone(*padding.getDefiningOp())->getResult(0);
  Order order = getStoredOrder(source);
  replaceWithStored(op,
                    b.create<tensor::PadOp>(
                        permute(op.getType(), order), source.getInput(),
                        applyPermutation(op.getMixedLowPad(), order),
                        applyPermutation(op.getMixedHighPad(), order), padding),
                    order);
}

/// Lays `groups` out in `order`. Gives the order of their members, and
/// renumbers the groups to match.
Order reorderGroups(SmallVector<ReassociationIndices, 4> &groups,
                    ArrayRef<int64_t> order) {
  applyPermutationToVector(groups, order);
  Order members;
  for (ReassociationIndices &group : groups)
    for (int64_t &member : group) {
      members.push_back(member);
      member = static_cast<int64_t>(members.size()) - 1;
    }
  return members;
}

// Grouped convolutions split their channels before and join them after.
void visit(Builder &b, tensor::ExpandShapeOp op) {
  auto source = op.getSrc().getDefiningOp<TransposeOp>();
  if (!source)
    return;
  auto groups = op.getReassociationIndices();
  Order order = reorderGroups(groups, getStoredOrder(source));
  replaceWithStored(op,
                    b.create<tensor::ExpandShapeOp>(
                        permute(op.getType(), order), source.getInput(), groups,
                        applyPermutation(op.getMixedOutputShape(), order)),
                    order);
}

void visit(Builder &b, tensor::CollapseShapeOp op) {
  auto source = op.getSrc().getDefiningOp<TransposeOp>();
  auto groups = op.getReassociationIndices();
  if (!source || groups.empty())
    return;
  Order order = llvm::to_vector(llvm::seq(op.getResultType().getRank()));
  llvm::sort(order, [&](int64_t x, int64_t y) {
    return source.getPermutation()[groups[x][0]] <
           source.getPermutation()[groups[y][0]];
  });
  if (reorderGroups(groups, order) == getStoredOrder(source))
    replaceWithStored(
        op, b.create<tensor::CollapseShapeOp>(source.getInput(), groups),
        order);
}

struct MoveChannelsLast : impl::MoveChannelsLastBase<MoveChannelsLast> {
  void runOnOperation() override {
    // A program's own transposes say how it wants its data laid out, so they
    // become generics, and only the transposes made here sink.
    IRRewriter rewriter(getOperation());
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (isa<linalg::LinalgOp>(op) && !isa<GenericOp, linalg::FillOp>(op)) {
        rewriter.setInsertionPoint(op);
        op = generalize(rewriter, cast<linalg::LinalgOp>(op));
      }
      if (op)
        ops.push_back(op);
    });
    for (Operation *op : ops) {
      Builder b(op->getLoc(), op);
      TypeSwitch<Operation *>(op)
          .Case<GenericOp, tensor::PadOp, tensor::ExpandShapeOp,
                tensor::CollapseShapeOp>([&](auto typed) { visit(b, typed); });
    }
  }
};

} // namespace
} // namespace tercet
