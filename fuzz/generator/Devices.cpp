#include "fuzz/generator/Devices.h"

#include "compiler/ir/Ops.h"
#include "compiler/ir/Placement.h"
#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

class Placer {
public:
  Placer(Draft &draft, int64_t choice)
      : draft(draft), b(draft.b), random(choice) {}

  int64_t below(int64_t limit) {
    return static_cast<int64_t>(random() % limit);
  }
  IntegerAttr chooseDevice() {
    return b.getI64IntegerAttr(below(draft.devices));
  }

  static void annotate(Operation *op, Attribute device) {
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
        !isa<TransferOp>(op) && !op->hasAttr(kDeviceAttr))
      op->setAttr(kDeviceAttr, device);
  }

  void transfer(Node &node) {
    node.value = b.create<TransferOp>(node.value, below(draft.devices));
  }

  void shard(Operation *op) {
    int64_t positions = cast<ShapedType>(op->getResult(0).getType()).getRank();
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      positions = linalgOp.getNumLoops();
      if (auto read = dyn_cast_if_present<tensor::ExtractOp>(
              linalgOp.getBlock()->back().getOperand(0).getDefiningOp());
          read && read->getParentOp() == op)
        positions += std::ssize(read.getIndices());
    }
    if (positions == 0 || op->hasAttr(kDeviceAttr))
      return;
    SmallVector<int64_t> counts(positions, 1);
    int64_t cells = 1;
    for (int axes = below(4) == 0 ? 2 : 1; axes > 0 && cells <= 4; --axes)
      if (int64_t &count = counts[below(positions)]; count == 1)
        cells *= count = cells == 1 ? 2 + below(draft.devices - 1) : 2;
    SmallVector<int64_t> devices;
    int64_t first = below(draft.devices);
    bool isShuffled = below(4) == 0;
    for (int64_t cell = 0; cell < cells; ++cell)
      devices.push_back(isShuffled ? below(draft.devices)
                                   : (first + cell) % draft.devices);
    op->setAttr(kShardAttr, b.getI64ArrayAttr(counts));
    op->setAttr(kDeviceAttr, b.getI64ArrayAttr(devices));
    draft.note("sharded", op->getName().getStringRef());
  }

private:
  Draft &draft;
  Builder &b;
  Random random;
};

Node moveTo(Draft &draft, Node x, int64_t device) {
  if (draft.devices > 1)
    x.value = draft.b.create<TransferOp>(x.value, device % draft.devices);
  return x;
}

Node merge(Draft &draft, const Node &x, const Node &y) {
  return draft.map({draft.whole(x), draft.whole(y)}, x.getElement(), x.dims,
                   [&](ValueRange elements) {
                     return combine(draft, elements[0], elements[1]);
                   });
}

} // namespace

void placeStep(Draft &draft, ArrayRef<Operation *> ops, Node &result,
               int64_t choice) {
  if (draft.devices == 1 || choice == 0 || ops.empty())
    return;
  Placer placer(draft, choice);
  SmallVector<Operation *> shardable;
  for (Operation *op : ops)
    if (isa<linalg::LinalgOp, ScatterOp>(op) && !isa<linalg::FillOp>(op))
      shardable.push_back(op);
  switch (choice % 8) {
  case 0:
    break;
  case 1:
    draft.note("placed", "step");
    llvm::for_each(ops, [device = placer.chooseDevice()](Operation *op) {
      Placer::annotate(op, device);
    });
    break;
  case 2:
    draft.note("placed", "each op");
    for (Operation *op : ops)
      Placer::annotate(op, placer.chooseDevice());
    break;
  case 3:
    draft.note("placed", "transfer");
    placer.transfer(result);
    break;
  default:
    for (Operation *op : shardable) {
      auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
      if (op == shardable.back() || choice % 8 == 4 ||
          (linalgOp && linalgOp.getNumReductionLoops() > 0))
        placer.shard(op);
    }
  }
}

void placeBoundary(Draft &draft, func::FuncOp function,
                   const CompileOptions &options, int64_t choice) {
  if (draft.devices == 1 || choice == 0)
    return;
  Placer placer(draft, choice);
  for (unsigned input = 0; input < function.getNumArguments(); ++input)
    if (placer.below(2))
      function.setArgAttr(input, kDeviceAttr, placer.chooseDevice());
  for (unsigned output = 0; output < function.getNumResults(); ++output)
    if (placer.below(2) &&
        !llvm::is_contained(llvm::make_second_range(options.donations),
                            std::to_string(output)))
      function.setResultAttr(output, kDeviceAttr, placer.chooseDevice());
}

Node addDiamond(Draft &draft, Node x) {
  int64_t first = draft.choose.below(8);
  Node left = addUnary(draft, moveTo(draft, x, first));
  Node right = addBinary(draft, moveTo(draft, x, first + 1));
  return merge(draft, left, right);
}

Node addPingPong(Draft &draft, Node x) {
  int64_t first = draft.choose.below(8);
  Node here = addUnary(draft, moveTo(draft, x, first));
  Node there = addUnary(draft, moveTo(draft, here, first + 1));
  here = addSliceUpdate(draft, here);
  return merge(draft, here, moveTo(draft, there, first));
}

} // namespace tercet::fuzz
