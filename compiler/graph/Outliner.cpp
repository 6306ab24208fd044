#include "compiler/graph/Outliner.h"

#include "compiler/ir/Generics.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Sizes.h"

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
    if (auto generic = dyn_cast<GenericOp>(op))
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
    clone->removeAttr(kDeviceAttr);
    for (auto [operand, value] : replaced)
      clone->setOperand(operand->getOperandNumber(), value);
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

std::string describeKind(func::FuncOp kernel) {
  if (kernel->hasAttr(kRowRankAttr))
    return kernel->hasAttr(kChainAttr) ? "chain" : "rows";
  std::string kind = "elementwise";
  for (Operation &op : kernel.front()) {
    if (isa<ScatterOp>(op))
      return "scatter";
    auto generic = dyn_cast<GenericOp>(op);
    if (isa<tensor::InsertSliceOp>(op) || (generic && !isRegular(generic)))
      return "update";
    if (generic && generic.getNumReductionLoops() > 0)
      kind = matchContraction(generic) ? "contraction" : "reduction";
  }
  return kind;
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
  std::string key;
  llvm::raw_string_ostream stream(key);
  kernel.print(stream, OpPrintingFlags().printGenericOpForm().useLocalScope());
  // Kernels that can fail differ in the place that they blame.
  kernel.walk([&](Operation *op) {
    auto scatter = dyn_cast<ScatterOp>(op);
    if (isa<CheckIndexOp, RequireOp>(op) ||
        (scatter && !scatter.getDropOutOfRange()))
      stream << describeLocation(op->getLoc()) << '\n';
  });
  auto [entry, isNew] = kernels.try_emplace(key, kernel);
  if (!isNew) {
    kernel.erase();
    return entry->second;
  }
  kernel.setName("k" + std::to_string(kernels.size() - 1) + "_" +
                 describeKind(kernel) + "_" + describeShape(kernel));
  module.push_back(kernel);
  return kernel;
}

void Outliner::outline(const KernelGroup &group) {
  Builder b(group.ops.front()->getLoc(), group.ops.back());
  auto kernel =
      func::FuncOp::create(b.getLoc(), "kernel", b.getFunctionType({}, {}));
  kernel.setPrivate();
  if (group.rowRank)
    kernel->setAttr(kRowRankAttr, b.getI64IntegerAttr(*group.rowRank));
  if (group.isChain)
    kernel->setAttr(kChainAttr, b.getUnitAttr());
  if (auto scatter = dyn_cast<ScatterOp>(group.ops.back());
      scatter && !scatter.getDropOutOfRange())
    kernel->setAttr(kChecksFirstAttr, b.getUnitAttr());

  KernelBuilder builder(kernel);
  Values results;
  for (Operation *op : group.ops) {
    builder.add(op);
    for (OpResult result : op->getResults())
      if (result.use_empty() ||
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !llvm::is_contained(group.ops, user);
          }))
        results.push_back(result);
  }
  builder.finish(kernel, results);

  Values sizes;
  SmallVector<int64_t> tied;
  for (Value result : results) {
    llvm::append_range(sizes, getDynamicSizes(b, result));
    tied.push_back(builder.tied.lookup_or(result, -1));
  }
  auto dispatch = b.create<DispatchOp>(
      ValueRange(results).getTypes(), intern(kernel).getName(), builder.tensors,
      builder.scalars, sizes, tied);
  if (std::optional<int64_t> device = getPin(group.ops.back()->getLoc()))
    pin(dispatch, *device);
  for (auto [result, replacement] : llvm::zip(results, dispatch.getResults()))
    result.replaceAllUsesWith(replacement);
  for (Operation *op : llvm::reverse(group.ops))
    op->erase();
}

} // namespace tercet
