// The calls of NCCL that Tercet makes and the simulator exports. They have the
// signatures and the values of nccl.h, so that building needs no NCCL.

#ifndef TERCET_BACKENDS_HOPPER_SIM_NCCL_H
#define TERCET_BACKENDS_HOPPER_SIM_NCCL_H

#include <cuda.h>

// NOLINTBEGIN(readability-*, modernize-*, performance-*)
extern "C" {

typedef struct ncclComm *ncclComm_t;
typedef struct {
  char internal[128];
} ncclUniqueId;
enum ncclResult_t : int {
  ncclSuccess = 0,
  ncclInvalidArgument = 4,
  ncclInvalidUsage = 5
};
enum ncclDataType_t : int { ncclUint8 = 1 };

ncclResult_t ncclGetUniqueId(ncclUniqueId *id);
ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id,
                              int rank);
ncclResult_t ncclCommAbort(ncclComm_t comm);
ncclResult_t ncclGroupStart();
ncclResult_t ncclGroupEnd();
ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type,
                      int peer, ncclComm_t comm, CUstream stream);
ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, CUstream stream);
const char *ncclGetErrorString(ncclResult_t result);
const char *ncclGetLastError(ncclComm_t comm);
}
// NOLINTEND(readability-*, modernize-*, performance-*)

#endif // TERCET_BACKENDS_HOPPER_SIM_NCCL_H
