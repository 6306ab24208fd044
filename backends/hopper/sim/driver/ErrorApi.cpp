#include "backends/hopper/sim/driver/Driver.h"

using namespace tercet::sim;

#define NAME(code)                                                             \
  case code:                                                                   \
    return #code

/// Of each result that the simulator gives.
static const char *findName(CUresult code) {
  switch (code) {
    NAME(CUDA_SUCCESS);
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
    NAME(CUDA_ERROR_ILLEGAL_INSTRUCTION);
    NAME(CUDA_ERROR_INVALID_ADDRESS_SPACE);
    NAME(CUDA_ERROR_INVALID_CLUSTER_SIZE);
    NAME(CUDA_ERROR_INVALID_CONTEXT);
    NAME(CUDA_ERROR_INVALID_DEVICE);
    NAME(CUDA_ERROR_INVALID_HANDLE);
    NAME(CUDA_ERROR_INVALID_PC);
    NAME(CUDA_ERROR_INVALID_PTX);
    NAME(CUDA_ERROR_INVALID_VALUE);
    NAME(CUDA_ERROR_LAUNCH_FAILED);
    NAME(CUDA_ERROR_LAUNCH_TIMEOUT);
    NAME(CUDA_ERROR_MISALIGNED_ADDRESS);
    NAME(CUDA_ERROR_NOT_FOUND);
    NAME(CUDA_ERROR_NOT_INITIALIZED);
    NAME(CUDA_ERROR_NOT_PERMITTED);
    NAME(CUDA_ERROR_NOT_READY);
    NAME(CUDA_ERROR_NOT_SUPPORTED);
    NAME(CUDA_ERROR_NO_BINARY_FOR_GPU);
    NAME(CUDA_ERROR_NO_DEVICE);
    NAME(CUDA_ERROR_OUT_OF_MEMORY);
    NAME(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    NAME(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  default:
    return nullptr;
  }
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  return name && (*name = findName(error)) ? CUDA_SUCCESS
                                           : CUDA_ERROR_INVALID_VALUE;
}

/// The whole report of the thread's last failure, which lasts until its next.
CUresult cuGetErrorString(CUresult error, const char **text) {
  CUresult result = cuGetErrorName(error, text);
  if (result == CUDA_SUCCESS && error != CUDA_SUCCESS &&
      error == getLastFault().code)
    *text = getLastFault().message.c_str();
  return result;
}
