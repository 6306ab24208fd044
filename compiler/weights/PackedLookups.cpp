#include "compiler/weights/PackedLookups.h"

#include "compiler/ir/Ops.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

/// A smaller copy costs less than the arithmetic of each read.
constexpr Threshold kLeastBytes{"bytes of a shared weight", 1 << 16, 1};

std::vector<Packings> findPackedLookups(ArrayRef<func::FuncOp> kernels,
                                        ArrayRef<Packings> wanted) {
  std::vector<Packings> shared(kernels.size());
  if (kernels.empty())
    return shared;
  llvm::StringMap<size_t> ordinals;
  for (func::FuncOp kernel : kernels)
    ordinals.try_emplace(kernel.getName(), ordinals.size());
  Operation *module = kernels[0]->getParentOp();
  auto forOperands = [&](auto visit) {
    module->walk([&](LaunchOp launch) {
      for (OpOperand &operand : launch->getOpOperands())
        visit(ordinals.lookup(launch.getKernel()), operand.getOperandNumber(),
              operand.get().getDefiningOp<WeightOp>());
    });
  };
  auto identify = [](WeightOp weight) {
    return std::pair<Attribute, int64_t>(weight.getValue(), weight.getDevice());
  };

  DenseMap<std::pair<Attribute, int64_t>, const Packing *> packed;
  auto least = static_cast<uint64_t>(kLeastBytes.get(module->getContext()));
  forOperands([&](size_t kernel, unsigned position, WeightOp weight) {
    auto found = wanted[kernel].find(position);
    if (weight && found != wanted[kernel].end() && found->second.read &&
        found->second.bytes >= least)
      packed.try_emplace(identify(weight), &found->second);
  });

  // All launches of a kernel must agree. Null where they do not.
  std::map<std::pair<size_t, unsigned>, const Packing *> agreed;
  forOperands([&](size_t kernel, unsigned position, WeightOp weight) {
    const Packing *own = weight ? packed.lookup(identify(weight)) : nullptr;
    const Packing *&all =
        agreed.try_emplace({kernel, position}, own).first->second;
    if (all && (!own || own->description != all->description ||
                own->packedType != all->packedType))
      all = nullptr;
  });
  for (auto [place, packing] : agreed) {
    auto [kernel, position] = place;
    if (packing &&
        llvm::all_of(
            func::FuncOp(kernels[kernel]).getArgument(position).getUsers(),
            llvm::IsaPred<tensor::ExtractOp>))
      shared[kernel][position] = *packing;
  }
  return shared;
}

OwningOpRef<func::FuncOp> lookUpInPacked(func::FuncOp kernel,
                                         const Packings &packings) {
  OwningOpRef<func::FuncOp> copy = kernel.clone();
  for (const auto &[position, packing] : packings) {
    BlockArgument argument = copy->getArgument(position);
    argument.setType(packing.packedType);
    for (Operation *user : llvm::to_vector(argument.getUsers())) {
      ImplicitLocOpBuilder b(user->getLoc(), user);
      IRRewriter(b).replaceOp(
          user, packing.read(b, argument,
                             cast<tensor::ExtractOp>(user).getIndices()));
    }
  }
  copy->setType(FunctionType::get(kernel.getContext(),
                                  copy->front().getArgumentTypes(),
                                  kernel.getResultTypes()));
  return copy;
}

} // namespace tercet
