#include "compiler/codegen/gpu/Launcher.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tercet::gpu {

bool Launcher::launch(StringRef name, Grid grid, function_ref<void()> body) {
  if (grid.blocks.is(0))
    return false;
  auto op = b.create<scf::ExecuteRegionOp>(TypeRange());
  StringRef kind = kernel.getName().split('_').second;
  launches.push_back(
      {(kind + "_" + name + Twine(launches.size())).str(), op, grid});
  OpBuilder::InsertionGuard guard(b);
  beginBody(*b.createBlock(&op.getRegion()));
  scope.isolate(body);
  b.create<scf::YieldOp>();
  return true;
}

void Launcher::finish(ModuleOp library) {
  b.create<func::ReturnOp>();
  AlignmentAnalysis alignments(host.function);
  for (auto [ordinal, each] : llvm::enumerate(launches)) {
    b.setInsertionPoint(each.body);
    Entry entry =
        outline(each.body.getRegion(), each.name,
                options.isEnabled(kAlignment) ? &alignments : nullptr);
    Values words = llvm::map_to_vector(
        entry.parameters,
        [](const Entry::Parameter &parameter) { return parameter.word; });
    Index own = adopt(ordinal, entry, library);
    host.call(traits.launchOffset, {},
              Values{Index(b, static_cast<int64_t>(ordinal)), each.grid.blocks,
                     each.grid.threads, own, Index(b, std::ssize(words)),
                     host.storeArray(words)});
    each.body.erase();
  }
  host.eraseReferences();
}

void Launcher::launchPoints(StringRef name, ArrayRef<Index> sizes,
                            function_ref<void(ArrayRef<Index>)> body) {
  constexpr int64_t kThreads = 256;
  Index total = product(b, sizes);
  if (threadsInBlock)
    return forRange(b, getThread(), total, *threadsInBlock,
                    [&](Index flat) { body(unflatten(flat, sizes)); });
  // A recorded launch cannot change its threads when a size grows.
  Index threads = fitThreads(
      Index(b, std::min(total.getConstant().value_or(kThreads), kThreads)));
  launch(name, {total.ceilDiv(kThreads), threads, kThreads}, [&] {
    Index flat = getBlock() * kThreads + getThread();
    when(b, flat < total, [&] { body(unflatten(flat, sizes)); });
  });
}

void Launcher::runInBlock(int64_t threads, function_ref<void()> build) {
  llvm::SaveAndRestore outer(threadsInBlock, std::optional(threads));
  scope.isolate(build);
}

Value Launcher::isLastArrival(Value counters, Index which, Index arrivals) {
  Bits count = Bits(b, toWord(b, arrivals)).resize(32);
  // A counter starts at -1, and the last to arrive takes it back there.
  Value isLast = Bits(b, addAtomically(counters, which, count.getConstant(1)))
                     .equals(Value(count - 2));
  when(b, isLast, [&] { addAtomically(counters, which, -count); });
  return isLast;
}

Value Launcher::isLastBlock(Value counters, Index which, Index blocks,
                            int64_t offset) {
  Value shared = getShared(offset, b.getI32Type(), 1), first = Index(b, 0);
  synchronizeWithDevice();
  when(b, getThread().equals(0), [&] {
    b.create<memref::StoreOp>(
        Bits(b, isLastArrival(counters, which, blocks)).resize(32), shared,
        first);
  });
  synchronizeWithDevice();
  return Bits(b, b.create<memref::LoadOp>(shared, first)).differs(0);
}

Value Launcher::combineFlags(Value flags, int64_t offset) {
  Value shared = getShared(offset, b.getI32Type(), 1), first = Index(b, 0);
  Value zero = b.create<arith::ConstantOp>(b.getI32IntegerAttr(0));
  synchronize();
  when(b, getThread().equals(0),
       [&] { b.create<memref::StoreOp>(zero, shared, first); });
  synchronize();
  when(b, b.create<arith::CmpIOp>(arith::CmpIPredicate::ne, flags, zero), [&] {
    b.create<memref::AtomicRMWOp>(arith::AtomicRMWKind::ori, flags, shared,
                                  first);
  });
  synchronize();
  return b.create<memref::LoadOp>(shared, first);
}

SmallVector<Index> unflatten(Index flat, ArrayRef<Index> sizes) {
  SmallVector<Index> indices(sizes.size(), flat * 0);
  SmallVector<Index> counted(
      llvm::make_filter_range(sizes, [](Index size) { return !size.is(1); }));
  SmallVector<Index> found = delinearize(flat, counted);
  const Index *next = found.begin();
  for (auto [index, size] : llvm::zip(indices, sizes))
    if (!size.is(1))
      index = *next++;
  return indices;
}

Index countElements(Builder &b, ArrayRef<Index> sizes) {
  Index tooMany(b, int64_t{1} << 52), count(b, 1);
  for (Index size : sizes)
    count = (count * size).onlyIf(count <= tooMany / size.max(1), tooMany);
  return count;
}

SmallVector<Index> pick(ArrayRef<Index> sizes, ArrayRef<unsigned> loops) {
  return llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; });
}

Point moveTo(Point point, ArrayRef<Index> sizes, ArrayRef<unsigned> loops,
             Index flat) {
  for (auto [loop, index] :
       llvm::zip(loops, unflatten(flat, pick(sizes, loops))))
    point[loop] = index;
  return point;
}

Values forLoops(Builder &b, Point point, ArrayRef<Index> sizes,
                ArrayRef<unsigned> loops, ValueRange carried,
                function_ref<Values(const Point &, ValueRange)> body) {
  if (loops.empty())
    return body(point, carried);
  return forRange(
      b, 0, sizes[loops.front()], 1, carried, [&](Index i, ValueRange values) {
        point[loops.front()] = i;
        return forLoops(b, point, sizes, loops.drop_front(), values, body);
      });
}

void ifElse(Builder &b, Value condition, function_ref<void()> whenTrue,
            function_ref<void()> whenFalse) {
  branch(
      b, condition, {},
      [&] {
        whenTrue();
        return Values();
      },
      [&] {
        whenFalse();
        return Values();
      });
}

} // namespace tercet::gpu
