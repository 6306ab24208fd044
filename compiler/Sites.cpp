#include "compiler/Sites.h"

#include "compiler/ir/Generics.h"
#include "compiler/ir/KernelOps.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Sites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <map>

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
namespace {

/// A number times some of a launch's scalars, which are given by position.
struct Count {
  double factor = 1;
  std::vector<uint32_t> sizes;
};

/// The position among a launch's scalars of a kernel's scalar argument, or of
/// the first dynamic size of a tensor argument (codegen/KernelInterface.h).
uint32_t findScalar(BlockArgument argument) {
  uint32_t position = 0;
  for (Value before : argument.getOwner()->getArguments().take_front(
           argument.getArgNumber())) {
    auto tensor = dyn_cast<RankedTensorType>(before.getType());
    position += tensor ? tensor.getNumDynamicDims() : 1;
  }
  return position;
}

Count countElements(Value tensor);

/// Multiplies `count` by one size of a kernel's tensor.
void multiply(Count &count, Value tensor, unsigned dimension) {
  auto type = cast<RankedTensorType>(tensor.getType());
  Operation *op = tensor.getDefiningOp();
  if (!type.isDynamicDim(dimension)) {
    count.factor *= static_cast<double>(type.getDimSize(dimension));
  } else if (!op) {
    count.sizes.push_back(findScalar(cast<BlockArgument>(tensor)) +
                          type.getDynamicDimIndex(dimension));
  } else if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
    if (auto size = dyn_cast<BlockArgument>(empty.getDynamicSize(dimension)))
      count.sizes.push_back(findScalar(size));
  } else if (auto generic = dyn_cast<GenericOp>(op)) {
    multiply(count, generic.getTiedOpOperand(cast<OpResult>(tensor))->get(),
             dimension);
  } else if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op)) {
    // The first dynamic size stands for them all.
    if (type.getDynamicDimIndex(dimension) > 0)
      return;
    Count whole = countElements(op->getOperand(0));
    for (int64_t size : type.getShape())
      whole.factor /= static_cast<double>(std::max<int64_t>(size, 1));
    count.factor *= whole.factor;
    llvm::append_range(count.sizes, whole.sizes);
  } else if (isKernelOp(op)) {
    multiply(count,
             op->getRegion(0).front().back().getOperand(
                 cast<OpResult>(tensor).getResultNumber()),
             dimension);
  }
}

Count countElements(Value tensor) {
  Count count;
  for (unsigned d = 0; d < cast<ShapedType>(tensor.getType()).getRank(); ++d)
    multiply(count, tensor, d);
  return count;
}

Count countPoints(GenericOp op) {
  Count count;
  std::optional<Contraction> contraction = matchContraction(op);
  // No kernel runs the last loop of a grouped contraction.
  unsigned loops = op.getNumLoops() - (contraction && contraction->groups);
  for (unsigned loop = 0; loop < loops; ++loop) {
    Value operand;
    unsigned dimension = 0;
    if (succeeded(
            op.mapIterationSpaceDimToOperandDim(loop, operand, dimension)))
      multiply(count, operand, dimension);
  }
  return count;
}

/// A contraction counts a multiplication and an addition, in any type and
/// however its factors are decoded. Elsewhere each op on floats counts as one.
double countFlopsAtPoint(GenericOp op) {
  if (matchContraction(op))
    return 2;
  return static_cast<double>(
      llvm::count_if(op.getBody()->without_terminator(), [](Operation &step) {
        return step.getNumResults() == 1 && step.getNumOperands() != 0 &&
               isa<FloatType>(step.getResult(0).getType()) &&
               step.getOperand(0).getType() == step.getResult(0).getType();
      }));
}

/// Adds up the work of one kernel.
class WorkCounter {
public:
  explicit WorkCounter(func::FuncOp kernel) {
    kernel.walk(
        [&](GenericOp op) { add(countPoints(op), countFlopsAtPoint(op), 0); });
    for (Value argument : kernel.getArguments())
      if (isa<TensorType>(argument.getType()))
        addRead(argument);
    for (Value result : kernel.front().back().getOperands())
      addWrite(result);
  }

  /// By the scalars that multiply each.
  std::map<std::vector<uint32_t>, artifact::Work> terms;

private:
  void add(Count count, double flops, double bytes) {
    llvm::sort(count.sizes);
    if (flops == 0 && bytes == 0)
      return;
    artifact::Work &term = terms[count.sizes];
    term.sizes = count.sizes;
    term.flops += count.factor * flops;
    term.bytes += count.factor * bytes;
  }

  void addTraffic(const Count &count, Value tensor) {
    add(count, 0,
        static_cast<double>(getStorageBits(getElementTypeOrSelf(tensor))) / 8);
  }

  /// A gather reads one element at each point, and not the whole tensor. What
  /// is only written to is not read.
  void addRead(Value tensor) {
    GenericOp gather;
    for (OpOperand &use : tensor.getUses()) {
      Operation *user = use.getOwner();
      auto generic = dyn_cast<GenericOp>(user);
      auto scatter = dyn_cast<ScatterOp>(user);
      if ((generic && generic.payloadUsesValueFromOperand(&use)) ||
          (scatter && tensor != scatter.getDestination()))
        return addTraffic(countElements(tensor), tensor);
      if (isa<tensor::ExtractOp>(user))
        gather = user->getParentOfType<GenericOp>();
    }
    if (gather)
      addTraffic(countPoints(gather), tensor);
  }

  /// An update in place writes only its new elements.
  void addWrite(Value result) {
    if (auto scatter = result.getDefiningOp<ScatterOp>())
      result = scatter.getUpdates();
    else if (auto insert = result.getDefiningOp<tensor::InsertSliceOp>())
      result = insert.getSource();
    addTraffic(countElements(result), result);
  }
};

} // namespace

void describeSites(ModuleOp module, artifact::Contents &contents) {
  llvm::StringMap<uint32_t> ordinals;
  for (auto kernel : module.getOps<func::FuncOp>()) {
    if (kernel.getName() == kEntryName)
      continue;
    auto ordinal = static_cast<uint32_t>(contents.kernelNames.size());
    ordinals[kernel.getName()] = ordinal;
    contents.kernelNames.push_back(kernel.getName().str());
    WorkCounter counter(kernel);
    for (auto &[sizes, term] : counter.terms)
      contents.work.emplace_back(term).kernel = ordinal;
  }
  module.walk([&](DispatchOp op) {
    op->setAttr(kSiteAttr,
                OpBuilder(op).getI64IntegerAttr(std::ssize(contents.sites)));
    artifact::Site &site = contents.sites.emplace_back();
    site.kernel = ordinals.lookup(op.getKernel());
    for (StringRef node :
         op->getAttrOfType<ArrayAttr>(kNodesAttr).getAsValueRange<StringAttr>())
      site.nodes.push_back(node.str());
  });
}

} // namespace tercet
