#include "compiler/graph/Outliner.h"

#include "compiler/ir/Kernel.h"
#include "compiler/ir/KernelOps.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Sites.h"
#include "compiler/ir/Sizes.h"
#include "runtime/abi/HostAbi.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
namespace {

/// Copies ops into a kernel. What they use from outside becomes an argument,
/// unless it needs no memory.
class KernelBuilder {
  using Replacements = DenseMap<OpOperand *, Value>;

public:
  explicit KernelBuilder(func::FuncOp kernel)
      : body(kernel.addEntryBlock()), b(OpBuilder::atBlockEnd(body)) {}

  void add(Operation *op) {
    Replacements operands;
    // An updated tensor is an argument of its own even if it is also read.
    for (OpResult result : op->getResults())
      if (OpOperand *updated = getUpdatedOperand(result)) {
        tied[result] = static_cast<int64_t>(tensors.size());
        operands[updated] = addArgument(updated->get());
      }
    for (GenericOp generic : getGenerics(op))
      for (OpOperand &init : generic.getDpsInitsMutable())
        if (!operands.contains(&init) && getFillValue(init.get()))
          operands[&init] = copyFill(init.get());
    copy(op, operands);
  }

  void finish(func::FuncOp kernel, ValueRange results) {
    Values returned = llvm::map_to_vector(
        results, [&](Value result) { return mapping.lookup(result); });
    b.create<func::ReturnOp>(kernel.getLoc(), returned);
    kernel.setType(
        b.getFunctionType(body->getArgumentTypes(), results.getTypes()));
    for (auto [position, tensor] : llvm::enumerate(tensors))
      if (matchPattern(tensor, m_Constant()) &&
          !llvm::is_contained(llvm::make_second_range(tied), position))
        kernel.setArgAttr(position, kWeightAttr, b.getUnitAttr());
  }

  Values tensors;
  Values scalars;
  DenseMap<Value, int64_t> tied;

private:
  Value addArgument(Value value) {
    bool isTensor = isa<TensorType>(value.getType());
    unsigned position = isTensor ? tensors.size() : body->getNumArguments();
    (isTensor ? tensors : scalars).push_back(value);
    return body->insertArgument(position, value.getType(), value.getLoc());
  }

  void capture(Value value) {
    if (mapping.contains(value))
      return;
    bool isScalarConstant =
        !isa<TensorType>(value.getType()) && matchPattern(value, m_Constant());
    if (isScalarConstant || value.getDefiningOp<tensor::EmptyOp>())
      mapping.map(value, copy(value.getDefiningOp())->getResult(0));
    else
      mapping.map(value, addArgument(value));
  }

  Operation *copy(Operation *op,
                  const Replacements &replaced = Replacements()) {
    op->walk<WalkOrder::PreOrder>([&](Operation *nested) {
      for (OpOperand &operand : nested->getOpOperands())
        if (!replaced.contains(&operand) &&
            !op->isAncestor(operand.get().getParentBlock()->getParentOp()))
          capture(operand.get());
    });
    Operation *clone = b.clone(*op, mapping);
    // One kernel serves every device.
    clone->walk([](Operation *nested) { nested->removeAttr(kDeviceAttr); });
    for (auto [operand, value] : replaced)
      mapping.lookup(operand->getOwner())
          ->setOperand(operand->getOperandNumber(), value);
    return clone;
  }

  /// Only the reduction that starts from it sees the copy; anything else that
  /// reads the filled tensor gets it as an argument.
  Value copyFill(Value fill) {
    Value argument = mapping.lookupOrNull(fill);
    Value clone = copy(fill.getDefiningOp())->getResult(0);
    if (argument)
      mapping.map(fill, argument);
    else
      mapping.erase(fill);
    // Cloning would otherwise take it for replaced, were the fill copied again.
    mapping.erase(fill.getDefiningOp<GenericOp>().getBody()->getArgument(0));
    return clone;
  }

  Block *body;
  OpBuilder b;
  IRMapping mapping;
};

StringRef describeKind(func::FuncOp kernel) {
  if (kernel->hasAttr(kCompoundAttr))
    return "compound";
  StringRef kind = "elementwise";
  for (Operation &op : kernel.front()) {
    if (isKernelOp(&op) || isa<ScatterOp>(op))
      return op.getName().stripDialect();
    auto generic = dyn_cast<GenericOp>(op);
    if (isa<tensor::InsertSliceOp>(op) || (generic && !isRegular(generic)))
      return "update";
    if (generic && generic.getNumReductionLoops() > 0)
      kind = "reduction";
  }
  return kind;
}

/// Numbers the kernel's checks, and gives the node that each came from. Kernels
/// that differ only in those nodes are then the same.
SmallVector<Attribute> extractBlamed(func::FuncOp kernel) {
  mlir::Builder b(kernel);
  SmallVector<Attribute> nodes;
  kernel.walk([&](Operation *op) {
    auto scatter = dyn_cast<ScatterOp>(op);
    if (!isa<CheckIndexOp, RequireOp>(op) &&
        (!scatter || scatter.getDropOutOfRange()))
      return;
    StringAttr number =
        b.getStringAttr(Twine(abi::kBlameMark) + Twine(nodes.size()));
    nodes.push_back(b.getStringAttr(describeLocation(op->getLoc())));
    op->setLoc(NameLoc::get(number));
  });
  return nodes;
}

/// All the nodes that a group computes, starting with that of its first op.
/// Fusion leaves a node's location on the scalar ops that came from it.
SmallVector<Attribute> listNodes(const KernelGroup &group) {
  SetVector<Location> locations;
  locations.insert(group.front()->getLoc());
  for (Operation *member : group)
    member->walk([&](Operation *op) {
      if (!op->hasTrait<OpTrait::IsTerminator>())
        locations.insert(op->getLoc());
    });
  SetVector<Attribute, SmallVector<Attribute>> nodes;
  for (Location location : locations)
    if (!isa<UnknownLoc>(location))
      nodes.insert(
          StringAttr::get(location.getContext(), describeLocation(location)));
  return nodes.takeVector();
}

/// The first result's shape, as in `Dx128`.
std::string describeShape(func::FuncOp kernel) {
  auto shape = cast<ShapedType>(kernel.getResultTypes()[0]).getShape();
  if (shape.empty())
    return "scalar";
  return llvm::join(llvm::map_to_vector(shape,
                                        [](int64_t size) -> std::string {
                                          return ShapedType::isDynamic(size)
                                                     ? "D"
                                                     : std::to_string(size);
                                        }),
                    "x");
}

} // namespace

func::FuncOp Outliner::intern(func::FuncOp kernel) {
  auto [entry, isNew] = kernels.try_emplace(printForComparison(kernel), kernel);
  if (!isNew) {
    kernel.erase();
    return entry->second;
  }
  kernel.setName("k" + std::to_string(kernels.size() - 1) + "_" +
                 describeKind(kernel).str() + "_" + describeShape(kernel));
  module.push_back(kernel);
  return kernel;
}

void Outliner::outline(const KernelGroup &group) {
  Builder b(group.front()->getLoc(), group.back());
  auto kernel =
      func::FuncOp::create(b.getLoc(), "kernel", b.getFunctionType({}, {}));
  kernel.setPrivate();
  if (group.size() > 1 && llvm::any_of(group, llvm::IsaPred<ContractionOp>))
    kernel->setAttr(kCompoundAttr, b.getUnitAttr());
  else if (auto scatter = dyn_cast<ScatterOp>(group.back());
           scatter && !scatter.getDropOutOfRange())
    kernel->setAttr(kChecksFirstAttr, b.getUnitAttr());

  KernelBuilder builder(kernel);
  Values results;
  for (Operation *op : group) {
    builder.add(op);
    for (OpResult result : op->getResults())
      if (result.use_empty() ||
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !llvm::is_contained(
                group, op->getBlock()->findAncestorOpInBlock(*user));
          }))
        results.push_back(result);
  }
  builder.finish(kernel, results);
  SmallVector<Attribute> blamed = extractBlamed(kernel);

  Values sizes;
  SmallVector<int64_t> tied;
  for (Value result : results) {
    llvm::append_range(sizes, getDynamicSizes(b, result));
    tied.push_back(builder.tied.lookup_or(result, -1));
  }
  auto dispatch = b.create<DispatchOp>(
      ValueRange(results).getTypes(), intern(kernel).getName(), builder.tensors,
      builder.scalars, sizes, tied);
  dispatch->setAttr(kNodesAttr, b.getArrayAttr(listNodes(group)));
  if (!blamed.empty())
    dispatch->setAttr(kBlamedAttr, b.getArrayAttr(blamed));
  Operation *last = isKernelOp(group.back()) ? getGenerics(group.back()).back()
                                             : group.back();
  if (std::optional<int64_t> device = getPin(last->getLoc()))
    pin(dispatch, *device);
  for (auto [result, replacement] : llvm::zip(results, dispatch.getResults()))
    result.replaceAllUsesWith(replacement);
  for (Operation *op : llvm::reverse(group))
    op->erase();
}

} // namespace tercet
