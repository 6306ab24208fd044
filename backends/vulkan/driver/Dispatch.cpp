#include "backends/vulkan/driver/Dispatch.h"

#include "runtime/tensor/Shape.h"

#include <algorithm>
#include <bit>

namespace tercet::vulkan {

/// Made ahead, since making a status takes memory.
static const absl::Status kOutOfMemory =
    absl::ResourceExhaustedError("out of memory");

static absl::Status checkSizes(int64_t sizes) {
  if (sizes >= 0 && sizes <= kMaxSize)
    return absl::OkStatus();
  return absl::InvalidArgumentError("on Vulkan, a tensor and a reduction must "
                                    "have fewer than 2^31 elements; use "
                                    "smaller inputs or another device");
}

/// Nothing may unwind through a launcher, which has no tables for it.
template <auto Method, typename... Arguments>
void Dispatch::enter(Dispatch *dispatch, Arguments... arguments) noexcept {
  try {
    if (dispatch->error.ok())
      dispatch->error = (dispatch->*Method)(arguments...);
  } catch (const std::bad_alloc &) {
    dispatch->error = kOutOfMemory;
  }
}

Dispatch::~Dispatch() {
  for (DeviceMemory memory : scratch)
    if (launches.step)
      launches.step->free(memory);
    else
      stream.free(toAddress(memory.address));
}

absl::Status Dispatch::run() {
  static constexpr LaunchTable kTable = {
      .allocate =
          [](Dispatch *dispatch, int64_t count, int64_t bitsEach) {
            uint64_t address = 0;
            enter<&Dispatch::allocate>(dispatch, count, bitsEach, &address);
            return reinterpret_cast<void *>(address);
          },
      .launch = enter<&Dispatch::launch>,
      .getCounters =
          [](Dispatch *dispatch) {
            return reinterpret_cast<void *>(dispatch->launches.record +
                                            abi::kCountersOffset);
          },
      .countMultiprocessors = [](Dispatch *dispatch) -> int64_t {
        return dispatch->kernels.gpu.physical.multiprocessors;
      }};
  kernels.launchers[request.kernel](&kTable, this, request.buffers.data(),
                                    request.scalars.data(),
                                    kernels.subgroupSize);
  return error;
}

absl::Status Dispatch::allocate(int64_t count, int64_t bitsEach,
                                uint64_t *address) {
  if (count == 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(checkSizes(count));
  ABSL_ASSIGN_OR_RETURN(size_t size, countBytes(bitsEach, {&count, 1}));
  scratch.reserve(scratch.size() + 1);
  if (launches.step) {
    ABSL_ASSIGN_OR_RETURN(DeviceMemory memory, launches.step->allocate(size));
    *address = toAddress(memory.address);
  } else {
    ABSL_ASSIGN_OR_RETURN(*address, stream.allocate(size));
  }
  scratch.push_back({reinterpret_cast<void *>(*address), size});
  return absl::OkStatus();
}

absl::Status Dispatch::launch(int64_t entry, int64_t blocks, int64_t threads,
                              int64_t sizes, int64_t wordCount,
                              const int64_t *words) {
  if (blocks == 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(checkSizes(sizes));
  const format::EntryT &chosen = kernels.getEntry(request.kernel, entry);
  ABSL_ASSIGN_OR_RETURN(VkPipeline pipeline,
                        kernels.getPipeline(chosen, threads));
  uint64_t number =
      launches.log.add({request.kernel, request.blamed}, chosen.can_fail);

  Pushed pushed = {launches.record, number};
  if (static_cast<size_t>(wordCount) <= kMostPushedArguments) {
    std::copy_n(words, wordCount, &pushed[kFixedWords]);
  } else if (!launches.step) {
    ABSL_RETURN_IF_ERROR(allocate(wordCount, 64, &pushed[kFixedWords]));
    ABSL_RETURN_IF_ERROR(
        stream.upload(words, pushed[kFixedWords], wordCount * sizeof(int64_t)));
  }

  // A long launch is cut into parts, each with blocks enough to fill a GPU.
  constexpr double kLeastBlocks = 256;
  double blockCost = std::max(request.cost, 1.0) / static_cast<double>(blocks);
  auto most = static_cast<int64_t>(std::clamp<double>(
      kMostCost / blockCost, kLeastBlocks, kernels.gpu.physical.maxGroups));
  // So that the parts stay the same while the cost drifts.
  most = static_cast<int64_t>(std::bit_floor<uint64_t>(most));
  for (int64_t first = 0; first < blocks; first += most) {
    auto count = static_cast<uint32_t>(std::min(blocks - first, most));
    pushed[1] = number | first << 32;
    ABSL_RETURN_IF_ERROR(
        launches.step
            ? launches.step->add({.entry = pipeline,
                                  .number = pushed[1],
                                  .blocks = count,
                                  .cost = blockCost * count},
                                 std::span(words, wordCount))
            : stream.dispatch(pipeline, pushed, count, blockCost * count));
  }
  return absl::OkStatus();
}

} // namespace tercet::vulkan
