#include "backends/hopper/sim/driver/Driver.h"
#include "backends/hopper/sim/machine/TensorMap.h"

#include <cstring>

using namespace tercet::sim;

static uint8_t getElementBytes(CUtensorMapDataType type) {
  switch (type) {
  case CU_TENSOR_MAP_DATA_TYPE_UINT8:
    return 1;
  case CU_TENSOR_MAP_DATA_TYPE_UINT16:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
  case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
    return 2;
  case CU_TENSOR_MAP_DATA_TYPE_UINT32:
  case CU_TENSOR_MAP_DATA_TYPE_INT32:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT32:
    return 4;
  case CU_TENSOR_MAP_DATA_TYPE_UINT64:
  case CU_TENSOR_MAP_DATA_TYPE_INT64:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
    return 8;
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ:
  case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32:
  case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ:
    fail(CUDA_ERROR_NOT_SUPPORTED,
         "a data type that changes values is not modelled");
  default:
    fail(CUDA_ERROR_INVALID_VALUE, "Hopper has no data type ", type);
  }
}

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *result, CUtensorMapDataType type, cuuint32_t rank,
    void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
    const cuuint32_t *box, const cuuint32_t *steps,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return call([&](Driver &driver) {
    driver.getCurrent();
    requireValue(result && address && sizes && box && steps &&
                     (strides || rank == 1),
                 "an argument is null");
    requireValue(reinterpret_cast<uintptr_t>(result) % TensorMap::kAlignment ==
                     0,
                 "tensorMap must be aligned to 64 bytes");
    requireValue(rank >= 1 && rank <= TensorMap::kMaxRank,
                 "tensorRank must be from 1 to 5");
    requireValue(interleave <= CU_TENSOR_MAP_INTERLEAVE_32B,
                 "there is no such interleave");
    requireValue(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE || rank >= 3,
                 "an interleave needs a tensorRank of 3 or more");
    if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE)
      fail(CUDA_ERROR_NOT_SUPPORTED, "an interleave is not modelled");
    requireValue(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B,
                 "Hopper has no such swizzle");
    requireValue(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                 "there is no such l2Promotion");
    requireValue(
        fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ||
            (fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA &&
             type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16),
        "oobFill can be NaN only for a float type");

    TensorMap map{.rank = static_cast<uint8_t>(rank),
                  .elementBytes = getElementBytes(type),
                  .swizzleBytes = static_cast<uint8_t>(16 << swizzle),
                  .fillsWithNaN = fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                  .address = reinterpret_cast<uint64_t>(address)};
    requireValue(map.address % 16 == 0,
                 "globalAddress must be aligned to 16 bytes");
    for (uint32_t dim = 0; dim < rank; ++dim) {
      auto take = [&](const char *name, uint64_t value, uint64_t most) {
        requireValue(value >= 1 && value <= most, name, "[", dim, "] is ",
                     value, ", but must be from 1 to ", most);
        return value;
      };
      map.sizes[dim] = take("globalDim", sizes[dim], uint64_t{1} << 32);
      map.box[dim] = take("boxDim", box[dim], 256);
      map.steps[dim] = take("elementStrides", steps[dim], 8);
      if (dim + 1 == rank)
        continue;
      map.strides[dim] = strides[dim];
      requireValue(strides[dim] % 16 == 0 && strides[dim] >> 40 == 0,
                   "globalStrides[", dim, "] is ", strides[dim],
                   ", but must be a multiple of 16 below 2^40");
    }
    int rowBytes = map.box[0] * map.elementBytes;
    requireValue(rowBytes % 16 == 0,
                 "boxDim[0] must span a multiple of 16 bytes");
    requireValue(
        swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || rowBytes <= map.swizzleBytes,
        "boxDim[0] spans ", rowBytes, " bytes, which is more than the swizzle");
    std::memset(result, 0, sizeof(*result));
    std::memcpy(result, &map, sizeof(map));
  });
}
