#include "backends/hopper/driver/Dispatch.h"

#include "runtime/tensor/Shape.h"

#include "absl/strings/str_cat.h"

namespace tercet::hopper {

/// Made ahead, since making a status takes memory.
static const absl::Status kOutOfMemory =
    absl::ResourceExhaustedError("out of memory");

static absl::Status checkLimit(int64_t count, std::string_view what) {
  if (count <= INT32_MAX)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a kernel would have ", count, what,
                   ", and a GPU takes fewer than 2^31; use smaller inputs"));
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

absl::Status Dispatch::run(Gpu &gpu, const HopperKernels::Kernel &kernel,
                           Launches &launches, const Launch &launch) {
  static constexpr LaunchTable kTable = {
      .allocate =
          [](Dispatch *dispatch, int64_t count, int64_t bitsEach) {
            void *address = nullptr;
            enter<&Dispatch::allocate>(dispatch, count, bitsEach, &address);
            return address;
          },
      .mapTensor = enter<&Dispatch::mapTensor>,
      .launch = enter<&Dispatch::launch>,
      .getCounters =
          [](Dispatch *dispatch) {
            return reinterpret_cast<void *>(dispatch->launches.record +
                                            abi::kCountersOffset);
          }};
  Dispatch dispatch(gpu, kernel, launches,
                    {launch.kernel, launch.blamed, launch.position});
  kernel.launcher(&kTable, &dispatch, launch.buffers.data(),
                  launch.scalars.data(), gpu.multiprocessors);
  for (DeviceMemory memory : dispatch.scratch)
    if (launches.step)
      launches.step->free(memory);
    else
      gpu.free(memory.address);
  return dispatch.error;
}

absl::Status Dispatch::allocate(int64_t count, int64_t bitsEach,
                                void **address) {
  if (count == 0)
    return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(size_t size, countBytes(bitsEach, {&count, 1}));
  scratch.reserve(scratch.size() + 1);
  if (launches.step) {
    ABSL_ASSIGN_OR_RETURN(DeviceMemory memory, launches.step->allocate(size));
    *address = memory.address;
  } else {
    ABSL_ASSIGN_OR_RETURN(*address, gpu.allocate(size));
  }
  scratch.push_back({*address, size});
  return absl::OkStatus();
}

absl::Status Dispatch::encode(const TensorMapRequest &request,
                              CUtensorMap &map) const {
  std::array<cuuint64_t, TensorMapRequest::kMaxRank> sizes{}, strides{};
  std::array<cuuint32_t, TensorMapRequest::kMaxRank> box{}, steps{};
  for (int64_t i = 0; i < request.rank; ++i) {
    sizes[i] = request.dimensions[i].size;
    ABSL_RETURN_IF_ERROR(checkLimit(request.dimensions[i].size,
                                    " elements along a matrix's side"));
    strides[i] = request.dimensions[i].strideBytes;
    box[i] = i < 2 ? request.box[i] : 1;
    steps[i] = 1;
  }
  // A row of one 16-byte chunk has nothing to swizzle.
  int64_t span = request.box[0] * request.elementBytes;
  return gpu.cuda.encodeTensorMap(
      &map,
      request.elementBytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
      : request.elementBytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                  : CU_TENSOR_MAP_DATA_TYPE_UINT32,
      request.rank, request.address, sizes.data(), &strides[1], box.data(),
      steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      span == 16   ? CU_TENSOR_MAP_SWIZZLE_NONE
      : span == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
      : span == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                   : CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

absl::Status Dispatch::mapTensor(int64_t slot,
                                 const TensorMapRequest *request) {
  constexpr size_t kMostMaps = 4096;
  std::string_view key(reinterpret_cast<const char *>(request),
                       offsetof(TensorMapRequest, dimensions) +
                           request->rank * sizeof(TensorMapRequest::Dimension));
  if (auto found = launches.maps.find(key); found != launches.maps.end()) {
    maps[slot] = found->second;
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(gpu.enter([&] { return encode(*request, maps[slot]); }));
  if (launches.maps.size() == kMostMaps)
    launches.maps.clear();
  launches.maps.emplace(key, maps[slot]);
  return absl::OkStatus();
}

absl::Status Dispatch::launch(int64_t entry, int64_t blocks, int64_t threads,
                              int64_t blocksPerCluster, int64_t wordCount,
                              const int64_t *words) {
  if (blocks == 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(checkLimit(blocks, " blocks"));
  const HopperKernels::Entry &chosen = kernel.entries[entry];
  absl::InlinedVector<int64_t, 96> all(words, words + wordCount);
  for (const CUtensorMap &map : std::span(maps, chosen.tensorMaps))
    all.insert(all.end(), std::begin(map.opaque), std::end(map.opaque));
  EntryCall call{chosen,
                 static_cast<uint32_t>(blocks),
                 static_cast<uint32_t>(threads),
                 static_cast<uint32_t>(blocksPerCluster),
                 launches.record,
                 launches.log.add(origin, chosen.canFail),
                 all};
  if (!launches.step)
    return call.launch(gpu);
  return launches.step->add(
      {&chosen, call.number, call.blocksPerCluster, call.blocks, call.threads},
      all);
}

} // namespace tercet::hopper
