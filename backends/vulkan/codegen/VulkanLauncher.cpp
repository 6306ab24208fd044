#include "backends/vulkan/codegen/VulkanLauncher.h"

#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/codegen/Outline.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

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
                .hasTensorCores = !profile.matrices.empty()}),
      profile(profile) {}

void VulkanLauncher::launch(StringRef name, gpu::Grid grid,
                            function_ref<void()> body) {
  if (grid.blocks.is(0))
    return;
  auto op = b.create<scf::ExecuteRegionOp>(TypeRange());
  OpBuilder::InsertionGuard guard(b);
  SmallVector<Type> types(kRecord, b.getIndexType());
  types.push_back(MemRefType::get(ShapedType::kDynamic, b.getI32Type()));
  b.createBlock(&op.getRegion(), {}, types,
                SmallVector<Location>(types.size(), b.getLoc()));
  launches.push_back(
      {(kernel.getName() + "_" + name + Twine(launches.size())).str(), op, grid,
       StopFlag::declare(b)});
  body();
  b.create<func::ReturnOp>();
}

Index VulkanLauncher::getArgument(EntryArgument argument) {
  return {b, Value(launches.back().body.getRegion().getArgument(argument))};
}

Index VulkanLauncher::divideThread(int64_t by) {
  return getArgument(kSubgroupStart)
             .onlyIf(getSubgroupSize() <= by, getThread()) /
         by;
}

Value VulkanLauncher::allocateScratch(Type element, Index count) {
  return host.allocate(offsetof(LaunchTable, allocate), element, count);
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

void VulkanLauncher::synchronize() {
  using enum spirv::MemorySemantics;
  b.create<spirv::ControlBarrierOp>(
      spirv::Scope::Workgroup, spirv::Scope::Workgroup,
      AcquireRelease | UniformMemory | WorkgroupMemory | MakeAvailable |
          MakeVisible);
}

void VulkanLauncher::synchronizeOrLeave(Index) {
  StopFlag stop = launches.back().stop;
  stop.store(b, combineFlags(stop.load(b), kSharedBytes));
}

void VulkanLauncher::finish(ModuleOp library, format::ExecutableT &executable) {
  b.create<func::ReturnOp>();
  AlignmentAnalysis alignments(host.function);
  auto &entries = executable.kernels.emplace_back(new format::KernelT)->entries;
  for (Launch &each : launches) {
    b.setInsertionPoint(each.body);
    HostSizes sizes(host, kernel);
    Value blocks = each.grid.blocks;
    sizes.assume(blocks);
    auto module = ModuleOp::create(kernel.getLoc(), "vulkan-" + each.name);
    library.push_back(module);
    auto [entry, words] =
        outline(each.body.getRegion(), module, sizes,
                options.isEnabled(kAlignment) ? &alignments : nullptr,
                std::clamp<int64_t>(sizes.get(blocks).most, 1, kMaxSize),
                each.grid.maxThreads);
    bool canFail =
        lowerChecks(entry, each.stop, each.grid.maxThreads, executable);
    if (gpu::updatesInPlace(kernel))
      skipAfterFailure(entry);

    host.call(offsetof(LaunchTable, launch), {},
              Values{Index(b, std::ssize(entries)), blocks, each.grid.threads,
                     sizes.combineAssumed(), Index(b, std::ssize(words)),
                     host.storeArray(words)});
    entries.emplace_back(
        new format::EntryT{.name = each.name, .can_fail = canFail});
    each.body.erase();
  }
  host.eraseReferences();
}

} // namespace tercet::vulkan
