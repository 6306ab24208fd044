#include "backends/vulkan/codegen/VulkanLauncher.h"

#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/codegen/Entries.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/Tiles.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::vulkan {

/// Every device has 16 KiB of shared memory. The last word is for a failure.
constexpr int64_t kSharedBytes = (16 << 10) - 16;

VulkanLauncher::VulkanLauncher(gpu::HostFunction &host, func::FuncOp kernel,
                               const CompileOptions &options,
                               const Profile &profile)
    : Launcher(host, kernel, options,
               {.threads = 256,
                .sharedBytes = kSharedBytes,
                .leastSharedBits = 32,
                .leastSubgroup = 1,
                .mostSubgroup = 128,
                .flushesF32 = !profile.has(kSubnormal32),
                .flushesF64 = !profile.has(kSubnormal64),
                .hasTensorCores = !profile.matrices.empty(),
                .allocateOffset = offsetof(LaunchTable, allocate),
                .launchOffset = offsetof(LaunchTable, launch),
                .countersOffset = offsetof(LaunchTable, getCounters)}),
      profile(profile) {}

void VulkanLauncher::beginBody(Block &body) {
  SmallVector<Type> types(kRecord, b.getIndexType());
  types.push_back(MemRefType::get(ShapedType::kDynamic, b.getI32Type()));
  body.addArguments(types, SmallVector<Location>(types.size(), b.getLoc()));
  stops.push_back(StopFlag::declare(b));
}

Index VulkanLauncher::getArgument(EntryArgument argument) {
  return {b, Value(launches.back().body.getRegion().getArgument(argument))};
}

Index VulkanLauncher::divideThread(int64_t by) {
  return getArgument(kSubgroupStart)
             .onlyIf(getSubgroupSize() <= by, getThread()) /
         by;
}

Index VulkanLauncher::countMultiprocessors() {
  constexpr int64_t kMost = 1024;
  Value count = host.call(offsetof(LaunchTable, countMultiprocessors),
                          b.getI64Type(), {});
  return Index(b, fromWord(b, count, b.getIndexType())).max(1).min(kMost);
}

/// A power of two, as each size needs a pipeline of its own.
Index VulkanLauncher::fitThreads(Index wanted) {
  Index threads(b, traits.threads);
  for (int64_t fewer = traits.threads / 2; fewer > 0; fewer /= 2)
    threads = Index(b, fewer).onlyIf(wanted <= fewer, threads);
  return threads.max(host.getDeviceWord());
}

Value VulkanLauncher::getShared(int64_t offset, Type element, int64_t count) {
  return referToShared(b, offset, element, count);
}

Value VulkanLauncher::shuffle(Value word, int64_t mask) {
  return b.create<spirv::GroupNonUniformShuffleXorOp>(
      spirv::Scope::Subgroup, word,
      b.create<arith::ConstantOp>(b.getI32IntegerAttr(static_cast<int>(mask))));
}

static void emitBarrier(Builder &b, spirv::Scope scope) {
  using enum spirv::MemorySemantics;
  b.create<spirv::ControlBarrierOp>(spirv::Scope::Workgroup, scope,
                                    AcquireRelease | UniformMemory |
                                        WorkgroupMemory | MakeAvailable |
                                        MakeVisible);
}

void VulkanLauncher::synchronize() { emitBarrier(b, spirv::Scope::Workgroup); }

void VulkanLauncher::synchronizeWithDevice() {
  emitBarrier(b, spirv::Scope::Device);
}

Value VulkanLauncher::addAtomically(Value counters, Index which, Value amount) {
  return b.create<memref::AtomicRMWOp>(arith::AtomicRMWKind::addi, amount,
                                       counters, Value(which));
}

Value VulkanLauncher::addDot(Value x, Value y, Value sum) {
  Value one = applyTile(b, b.getAttr<DotAttr>(), {Tile{{x}, 1}, Tile{{y}, 1}},
                        Tile{{sum}, 1})[0];
  return b.create<vector::ExtractOp>(one, 0);
}

void VulkanLauncher::synchronizeOrLeave(Index) {
  StopFlag stop = stops.back();
  stop.store(b, combineFlags(stop.load(b), kSharedBytes));
}

Index VulkanLauncher::adopt(size_t ordinal, gpu::Entry &entry,
                            ModuleOp library) {
  const Launch &launch = launches[ordinal];
  auto module = ModuleOp::create(
      kernel.getLoc(), (*library.getName() + "-" + launch.name).str());
  library.push_back(module);
  entry.function.setName(kEntryName);
  module.push_back(entry.function);

  HostSizes sizes(host, kernel);
  Value blocks = launch.grid.blocks;
  sizes.assume(blocks);
  boundArguments(entry, sizes,
                 std::clamp<int64_t>(sizes.get(blocks).most, 1, kMaxSize),
                 launch.grid.maxThreads);
  declareShared(entry.function, options.isEnabled(kAlignment));
  bool canFail = lowerChecks(entry.function, stops[ordinal],
                             launch.grid.maxThreads, described);
  if (gpu::updatesInPlace(kernel))
    skipAfterFailure(entry.function);
  described.entries.emplace_back(
      new format::EntryT{.name = launch.name, .can_fail = canFail});
  return sizes.combineAssumed();
}

} // namespace tercet::vulkan
