#include "compiler/codegen/gpu/CompoundKernel.h"

#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/gpu/ScatterKernel.h"
#include "compiler/codegen/gpu/TeamKernel.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet::gpu {
namespace {

SmallVector<GenericOp> listGenerics(KernelPart part) {
  if (part.scatter)
    return {part.scatter.getUpdates().getDefiningOp<GenericOp>()};
  SmallVector<GenericOp> ops;
  for (const Stage &stage : part.fusion.value().stages)
    ops.append(stage.getOps());
  return ops;
}

bool isContraction(const KernelPart &part) {
  return part.fusion && part.fusion->contraction;
}

bool isResult(Value tensor) {
  return llvm::any_of(tensor.getUsers(), llvm::IsaPred<func::ReturnOp>);
}

/// The tensors of `part` that need memory. With `ownToo`, those include the
/// rows that its stages pass each other.
Values listStored(const KernelPart &part, bool ownToo) {
  Values tensors;
  if (!part.fusion)
    return tensors;
  SmallVector<GenericOp> ops = listGenerics(part);
  auto isOwn = [&](Operation *user) {
    return llvm::any_of(ops,
                        [&](GenericOp op) { return op->isAncestor(user); });
  };
  for (const Stage &stage : part.fusion->stages)
    for (Value result : stage.getLast()->getResults())
      if (!llvm::all_of(result.getUsers(), isOwn) ||
          (ownToo && cast<ShapedType>(result.getType()).getRank() >
                         part.fusion->rowRank.value_or(0)))
        tensors.push_back(result);
  return tensors;
}

/// Says where a tensor and its reshapes lie.
void bind(KernelScope &scope, Value tensor, Value memref, Index offset) {
  scope.getView(tensor).memref = memref;
  scope.getView(tensor).offset = offset;
  for (Operation *user : tensor.getUsers())
    if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
            user))
      bind(scope, user->getResult(0), memref, offset);
}

void allocate(Launcher &launcher, Value tensor) {
  Builder &b = launcher.b;
  const TensorView &view = launcher.scope.getView(tensor);
  bind(launcher.scope, tensor,
       isResult(tensor)
           ? view.memref
           : launcher.allocateScratch(view.element,
                                      countElements(b, view.sizes).max(1)),
       Index(b, 0));
}

void selectPart(Launcher &launcher, const KernelPart &part) {
  launcher.isFallible = llvm::any_of(listGenerics(part), holdsCheck);
}

class JointLaunch {
public:
  JointLaunch(Launcher &launcher, const TypedKernel &kernel,
              function_ref<std::string(size_t)> emitPart)
      : launcher(launcher), b(launcher.b), scope(launcher.scope),
        parts(kernel.parts), emitPart(emitPart),
        firstContraction(llvm::find_if(parts, isContraction) - parts.begin()),
        firstOfTail(firstContraction + llvm::count_if(parts, isContraction)) {}

  /// Builds the host's part, and gives whether the launch can take the sizes.
  Value prepare(function_ref<std::unique_ptr<Matvec>(size_t)> createMatvec) {
    Value isOneRow = flag(b, true);
    for (const KernelPart &part : parts) {
      if (part.scatter && !canScatterInBlock(launcher, part.scatter))
        return flag(b, false);
      for (GenericOp op : listGenerics(part))
        for (Index size : scope.getLoopSizes(op))
          if (!size.getConstant())
            isOneRow = both(b, isOneRow, size.equals(1));
    }
    // A matvec needs only to know that they will have memory.
    for (const KernelPart &part : parts)
      for (Value tensor : listStored(part, /*ownToo=*/false))
        bind(scope, tensor,
             isResult(tensor) ? scope.getView(tensor).memref
                              : launcher.getShared(0, b.getI32Type(), 1),
             Index(b, 0));
    for (size_t i = firstContraction; i < firstOfTail; ++i) {
      selectPart(launcher, parts[i]);
      if (!owned.emplace_back(createMatvec(i)) || !admit(*owned.back(), i))
        return flag(b, false);
    }
    return isOneRow;
  }

  void emit() {
    MatvecGrid shares(
        launcher,
        llvm::map_to_vector(owned, [](auto &each) { return each.get(); }),
        isChain);
    Grid grid = shares.getGrid();
    int64_t flagOffset = reserve(sizeof(int32_t));
    for (auto [i, part] : llvm::enumerate(parts))
      for (Value tensor : listStored(part, /*ownToo=*/true))
        i < firstContraction ? placeInBlock(tensor, grid.blocks)
                             : allocate(launcher, tensor);
    bool hasTail = firstOfTail < parts.size();
    Value counters = hasTail ? launcher.getCounters() : Value();

    launcher.launch("joint", grid, [&] {
      for (auto [tensor, count] : inScratch)
        bind(scope, tensor, scope.getView(tensor).memref,
             launcher.getBlock() * count);
      runInBlock(0, firstContraction, grid.maxThreads);
      launcher.isFallible = false;
      shares.emit();
      if (hasTail)
        when(b,
             launcher.isLastBlock(counters, Index(b, 0), grid.blocks,
                                  flagOffset),
             [&] { runInBlock(firstOfTail, parts.size(), grid.maxThreads); });
    });
  }

private:
  /// Whether the matvec of part `i` can share a launch with those before it.
  bool admit(const Matvec &matvec, size_t i) {
    for (Value input : listGenerics(parts[i]).back().getInputs())
      for (size_t earlier = firstContraction; earlier < i; ++earlier)
        isChain |= input.getDefiningOp() == listGenerics(parts[earlier]).back();
    // On Vulkan, tables of different shapes cannot lie over each other.
    if (llvm::count_if(owned, [&](const auto &other) {
          return other->shape == matvec.shape;
        }) == 1)
      reserve(matvec.shape.sharedBytes);
    return usedBytes + countTeamBytes(launcher) < launcher.traits.sharedBytes &&
           llvm::all_of(
               owned,
               [&](const auto &other) {
                 return other->shape.threads == matvec.shape.threads &&
                        (!isChain || other->shape.linesPerStrip ==
                                         matvec.shape.linesPerStrip);
               });
  }

  /// Gives the offset of so much shared memory.
  int64_t reserve(int64_t bytes) {
    return countTeamBytes(launcher) +
           std::exchange(usedBytes, usedBytes + llvm::alignTo(bytes, 16));
  }

  void placeInBlock(Value tensor, Index blocks) {
    const TensorView &view = scope.getView(tensor);
    const Traits &traits = launcher.traits;
    int64_t count = 1, bits = getStorageBits(view.element);
    for (Index size : view.sizes)
      count *= size.getConstant().value_or(1);
    int64_t bytes = count * std::max(bits, traits.leastSharedBits) / 8;
    // A store of 4 bits reads the byte, which nothing has written.
    if (launcher.options.isEnabled(kBufferPromotion) && bits >= 8 &&
        reserve(0) + bytes <= traits.sharedBytes)
      return bind(scope, tensor,
                  launcher.getShared(reserve(bytes), view.element, count),
                  Index(b, 0));
    count = static_cast<int64_t>(llvm::alignTo(count, 2 * kBufferAlignment));
    bind(scope, tensor, launcher.allocateScratch(view.element, blocks * count),
         Index(b, 0));
    inScratch.emplace_back(tensor, count);
  }

  void runInBlock(size_t begin, size_t end, int64_t threads) {
    for (size_t i = begin; i < end; ++i) {
      selectPart(launcher, parts[i]);
      launcher.runInBlock(threads, [&] { emitPart(i); });
      if (i + 1 < parts.size())
        launcher.canFail() ? launcher.synchronizeOrLeave(Index(b, threads))
                           : launcher.synchronize();
    }
  }

  Launcher &launcher;
  Builder &b;
  KernelScope &scope;
  ArrayRef<KernelPart> parts;
  function_ref<std::string(size_t)> emitPart;
  size_t firstContraction, firstOfTail;
  SmallVector<std::unique_ptr<Matvec>> owned;
  bool isChain = false;
  int64_t usedBytes = 0;
  /// Tensors of the prologue, with the elements that each block has.
  SmallVector<std::pair<Value, int64_t>> inScratch;
};

} // namespace

void allocateBetweenParts(Launcher &launcher, const TypedKernel &kernel) {
  for (const KernelPart &part : kernel.parts) {
    for (Value tensor : listStored(part, /*ownToo=*/true))
      if (!isResult(tensor))
        bind(launcher.scope, tensor, Value(), Index(launcher.b, 0));
    for (Value tensor : listStored(part, /*ownToo=*/false))
      allocate(launcher, tensor);
  }
}

std::string
emitCompound(Launcher &launcher, const TypedKernel &kernel, bool joins,
             function_ref<std::string(size_t)> emitPart,
             function_ref<std::unique_ptr<Matvec>(size_t)> createMatvec) {
  JointLaunch joint(launcher, kernel, emitPart);
  Value isJoint = joins ? joint.prepare(createMatvec) : flag(launcher.b, false);
  SmallVector<std::string> ways, paths;
  ifElse(
      launcher.b, isJoint,
      [&] {
        joint.emit();
        ways.emplace_back("one launch for one row");
      },
      [&] {
        launcher.isOneRowTaken = !ways.empty();
        allocateBetweenParts(launcher, kernel);
        for (auto [i, part] : llvm::enumerate(kernel.parts)) {
          selectPart(launcher, part);
          paths.push_back(emitPart(i));
        }
        ways.push_back(llvm::join(paths, ", then "));
      });
  return llvm::join(ways, ", or ");
}

} // namespace tercet::gpu
