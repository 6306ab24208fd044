#include "compiler/codegen/Passes.h"
#include "compiler/ir/Ranges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_PROMOTEBUFFERS
#include "compiler/codegen/Passes.h.inc"

namespace {

constexpr int64_t kAlignment = 64;

/// The most bytes that `op` can ask for, unless their count overflows.
std::optional<int64_t> boundBytes(memref::AllocOp op, Ranges &ranges) {
  MemRefType type = op.getType();
  if (!type.getLayout().isIdentity() || type.getMemorySpace() ||
      !type.getElementType().isIntOrIndexOrFloat())
    return std::nullopt;
  auto bytes = static_cast<int64_t>(llvm::PowerOf2Ceil(
      DataLayout::closest(op).getTypeSize(type.getElementType())));
  auto dynamic = op.getDynamicSizes().begin();
  for (int64_t size : type.getShape()) {
    if (ShapedType::isDynamic(size))
      size = ranges.get(*dynamic++).smax().getSExtValue();
    if (size < 0 || llvm::MulOverflow(bytes, size, bytes))
      return std::nullopt;
  }
  return bytes;
}

/// Whether the buffer could outlive the function, or be freed by another name.
bool mayEscape(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
    if (isa<memref::DeallocOp>(user))
      return !buffer.getDefiningOp<memref::AllocOp>();
    if (isa<ViewLikeOpInterface>(user))
      return mayEscape(user->getResult(0));
    return user->hasTrait<OpTrait::IsTerminator>() ||
           llvm::any_of(user->getResultTypes(), llvm::IsaPred<BaseMemRefType>);
  });
}

struct PromoteBuffers : impl::PromoteBuffersBase<PromoteBuffers> {
  using Base::Base;

  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    Ranges ranges;
    SmallVector<std::pair<int64_t, memref::AllocOp>> candidates;
    for (auto op : getOperation().front().getOps<memref::AllocOp>())
      if (std::optional<int64_t> bytes = boundBytes(op, ranges);
          bytes && !mayEscape(op))
        candidates.emplace_back(*bytes, op);
    llvm::stable_sort(candidates, llvm::less_first());
    int64_t room = maxBytes / kAlignment * kAlignment;
    for (auto [bytes, op] : candidates) {
      if (bytes > room)
        break;
      room -= static_cast<int64_t>(llvm::alignTo(bytes, kAlignment));
      promote(op, bytes);
    }
  }

  void promote(memref::AllocOp op, int64_t bytes) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    IntegerAttr alignment = b.getI64IntegerAttr(
        std::max<int64_t>(kAlignment, op.getAlignment().value_or(0)));
    auto type = MemRefType::get(bytes, b.getI8Type());
    Value memory;
    if (memorySpace == 0)
      memory = b.create<memref::AllocaOp>(type, alignment);
    else
      memory = b.create<memref::MemorySpaceCastOp>(
          type, b.create<memref::AllocOp>(
                    MemRefType::get(bytes, b.getI8Type(), AffineMap(),
                                    b.getI64IntegerAttr(memorySpace)),
                    alignment));
    for (Operation *user : llvm::to_vector(op->getUsers()))
      if (isa<memref::DeallocOp>(user))
        user->erase();
    IRRewriter(b).replaceOpWithNewOp<memref::ViewOp>(
        op, op.getType(), memory, b.create<arith::ConstantIndexOp>(0),
        op.getDynamicSizes());
  }
};

} // namespace
} // namespace tercet
