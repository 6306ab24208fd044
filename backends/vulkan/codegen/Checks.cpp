#include "backends/vulkan/codegen/Checks.h"

#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/codegen/ir/Dialect.h"
#include "compiler/codegen/Bits.h"
#include "compiler/codegen/IndexChecks.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/gpu/TileKernel.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet::vulkan {
namespace {

Value isRunning(Builder &b, StopFlag stop) {
  return Bits(b, stop.load(b)).equals(0);
}

bool touchesBuffer(Operation *op) {
  return llvm::any_of(op->getOperands(), [](Value operand) {
    return isa<MemRefType>(operand.getType()) && isa<BlockArgument>(operand);
  });
}

bool holdsBarrier(Operation *loop) {
  return loop
      ->walk([](Operation *op) {
        return op->getName().getStringRef() == "spirv.ControlBarrier"
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

void guard(Operation *op, StopFlag stop) {
  Builder b(op->getLoc(), op);
  if (auto test = dyn_cast<scf::ConditionOp>(op)) {
    test.getConditionMutable().set(
        both(b, test.getCondition(), isRunning(b, stop)));
  } else if (auto loop = dyn_cast<scf::ForOp>(op);
             loop && !holdsBarrier(loop)) {
    if (!matchPattern(loop.getUpperBound(), m_Constant()))
      loop.setUpperBound(b.create<arith::SelectOp>(
          isRunning(b, stop), loop.getUpperBound(), loop.getLowerBound()));
  } else if (touchesBuffer(op)) {
    IRRewriter(b).replaceOp(
        op, branch(
                b, isRunning(b, stop), op->getResultTypes(),
                [&] { return Values(b.clone(*op)->getResults()); },
                [&] {
                  return llvm::map_to_vector(
                      op->getResultTypes(), [&](Type type) -> Value {
                        return b.create<arith::ConstantOp>(b.getZeroAttr(type));
                      });
                }));
  }
}

void record(Builder &b, func::FuncOp entry, int64_t maxThreads,
            ValueRange words) {
  auto get = [&](EntryArgument argument) {
    return Index(b, Value(entry.getArgument(argument)));
  };
  auto toInt32 = [&](Index index) {
    return Bits(b, toWord(b, index)).resize(32);
  };
  // Gives whether nothing less was there.
  auto lower = [&](size_t offset, Index position, Bits word) {
    Value old = b.create<memref::AtomicRMWOp>(
        arith::AtomicRMWKind::minu, word, entry.getArgument(kRecord),
        Value(position + static_cast<int64_t>(offset / sizeof(uint32_t))));
    return negate(b, Bits(b, old).isBelow(word));
  };
  Index zero(b, 0);
  when(b, lower(offsetof(FailureRecord, launch), zero, toInt32(get(kLaunch))),
       [&] {
         Bits thread =
             toInt32((get(kBlock) * maxThreads + get(kThread)).min(kMaxSize));
         when(b, lower(offsetof(FailureRecord, thread), zero, thread), [&] {
           forRange(b, 0, 64 * std::ssize(words), 1, [&](Index bit) {
             Bits word(b, toWord(b, gpu::selectAmong(b, words, bit / 64)));
             lower(offsetof(FailureRecord, bits), bit,
                   thread << 1 |
                       ((word >> toWord(b, bit % 64)).resize(32) & 1));
           });
         });
       });
}

} // namespace

StopFlag StopFlag::declare(Builder &b) {
  StopFlag stop{b.create<memref::AllocaOp>(MemRefType::get(1, b.getI32Type()))};
  stop.store(b, b.create<arith::ConstantOp>(b.getI32IntegerAttr(0)));
  return stop;
}

Value StopFlag::load(Builder &b) const {
  return b.create<memref::LoadOp>(memref, Value(Index(b, 0)));
}

void StopFlag::store(Builder &b, Value word) const {
  b.create<memref::StoreOp>(word, memref, Value(Index(b, 0)));
}

bool lowerChecks(func::FuncOp entry, StopFlag stop, int64_t maxThreads,
                 format::KernelT &kernel) {
  entry.walk(expandIndexCheck);
  SmallVector<RequireOp> checks;
  entry.walk([&](RequireOp op) {
    if (matchPattern(op.getCondition(), m_One()))
      return op.erase();
    checks.push_back(op);
  });
  if (!checks.empty())
    entry.walk([&](Operation *op) { guard(op, stop); });
  for (RequireOp op : checks) {
    Builder b(op.getLoc(), op);
    when(b, both(b, negate(b, op.getCondition()), isRunning(b, stop)), [&] {
      stop.store(b, b.create<arith::ConstantOp>(b.getI32IntegerAttr(1)));
      Values words = {Index(b, std::ssize(kernel.checks))};
      llvm::append_range(words, op.getValues());
      record(b, entry, maxThreads, words);
    });
    kernel.checks.emplace_back(
        new format::CheckT{.where = describeLocation(op.getLoc()),
                           .format = op.getMessage().str()});
    op.erase();
  }
  return !checks.empty();
}

void skipAfterFailure(func::FuncOp entry) {
  Block &block = entry.front();
  Builder b(entry.getLoc(), block.getTerminator());
  // Variables stay outside.
  SmallVector<Operation *> body;
  for (Operation &op : block.without_terminator())
    if (!isa<memref::AllocaOp>(op))
      body.push_back(&op);
  Bits failed(b, b.create<memref::LoadOp>(entry.getArgument(kRecord),
                                          Value(Index(b, 0))));
  Bits launch(b, toWord(b, entry.getArgument(kLaunch)));
  auto skip = b.create<scf::IfOp>(negate(b, failed.isBelow(launch.resize(32))));
  for (Operation *op : body)
    op->moveBefore(skip.thenYield());
}

} // namespace tercet::vulkan
