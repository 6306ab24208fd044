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
    for (NamedAttribute attribute : chooseGrid(positions))
      op->setAttr(attribute.getName(), attribute.getValue());
    draft.note("sharded", op->getName().getStringRef());
  }

  /// Of an argument or a result.
  SmallVector<NamedAttribute> choosePlace(Type type) {
    int64_t rank = cast<ShapedType>(type).getRank();
    if (below(3) == 0)
      return {};
    if (rank == 0 || below(2))
      return {b.getNamedAttr(kDeviceAttr, chooseDevice())};
    draft.note("sharded", "boundary");
    return chooseGrid(rank);
  }

private:
  SmallVector<NamedAttribute> chooseGrid(int64_t positions) {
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
    return {b.getNamedAttr(kShardAttr, b.getI64ArrayAttr(counts)),
            b.getNamedAttr(kDeviceAttr, b.getI64ArrayAttr(devices))};
  }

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
  for (auto [input, type] : llvm::enumerate(function.getArgumentTypes()))
    for (NamedAttribute each : placer.choosePlace(type))
      function.setArgAttr(input, each.getName(), each.getValue());
  for (auto [output, type] : llvm::enumerate(function.getResultTypes()))
    if (!llvm::is_contained(llvm::make_second_range(options.donations),
                            std::to_string(output)))
      for (NamedAttribute each : placer.choosePlace(type))
        function.setResultAttr(output, each.getName(), each.getValue());
}

Node addCollective(Draft &draft, Node) {
  Builder &b = draft.b;
  int64_t count = 2 + draft.choose.below(draft.devices - 1);
  SmallVector<int64_t> devices;
  for (unsigned device : draft.chooseOrder(draft.devices))
    devices.push_back(device);
  devices.truncate(count);
  auto shard = [&](const Node &node, size_t loop) {
    SmallVector<int64_t> counts(loop + 1, 1);
    counts[loop] = count;
    node.value.getDefiningOp()->setAttr(kShardAttr, b.getI64ArrayAttr(counts));
    node.value.getDefiningOp()->setAttr(kDeviceAttr,
                                        b.getI64ArrayAttr(devices));
    return node;
  };
  // Two dimensions that the devices can divide evenly, and one of any size.
  SmallVector<unsigned> order = draft.chooseOrder(3);
  unsigned held = order[0], wanted = order[1];
  Dims dims(3, draft.chooseDim(4));
  for (unsigned each : {held, wanted})
    dims[each] = Dim::fix(count * (1 + draft.choose.below(2)));
  Type element =
      draft.choose.among<Type>({b.getF32Type(), b.getF32Type(), b.getI8Type(),
                                b.getI64Type(), b.getF16Type()});
  Node x = draft.addInput(element, dims);
  auto add = [&](ValueRange in) {
    return apply(draft, isa<FloatType>(element) ? "arith.addf" : "arith.addi",
                 {in[0], in.back()});
  };

  // Either pieces along `held`, or terms of a sum over it.
  Operand result = draft.whole(x);
  if (draft.choose.oneIn(2)) {
    result.node = draft.createEmpty(element, dims);
    x = shard(
        draft.compute({draft.whole(x)}, result, 3,
                      [&](ValueRange in) { return add(in.take_front()); }),
        held);
  } else {
    result.indices.erase(result.indices.begin() + held);
    dims.erase(dims.begin() + held);
    result.node = draft.createFill(b.getOneAttr(element), dims);
    x = shard(draft.compute({draft.whole(x)}, result, 3, add), held);
    wanted -= wanted > held;
  }
  // Each piece of the reader needs its own part, or else all.
  if (draft.choose.oneIn(2)) {
    wanted = dims.size();
    dims.push_back(Dim::fix(count));
  }
  Node other = draft.addLeaf(element, dims);
  return shard(draft.map({draft.whole(x), draft.whole(other)}, element, dims,
                         [&](ValueRange in) { return add(in.take_front(2)); }),
               wanted);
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
