// The part of MPI that Tercet uses, from a library that is opened at run time.

#ifndef TERCET_RUNTIME_RANKS_MPI_H
#define TERCET_RUNTIME_RANKS_MPI_H

#include "absl/status/statusor.h"

namespace tercet::ranks {

/// The values that MPICH's ABI fixes, so that building needs no mpi.h.
namespace mpi {

using Handle = int;
inline constexpr Handle kWorld = 0x44000000, kSelf = 0x44000001,
                        kByte = 0x4c00010d, kErrorsReturn = 0x54000001;
inline constexpr int kAnyTag = -1, kThreadSerialized = 2, kThreadMultiple = 3;
inline constexpr int kLongestError = 512, kLongestVersion = 8192;

struct Status {
  int countLow, countHigh, source, tag, error;
};

using Deleter = int(Handle, int, void *, void *);

} // namespace mpi

#define TERCET_MPI_FUNCTIONS(X)                                                \
  X(createKey, MPI_Comm_create_keyval,                                         \
    (void *, mpi::Deleter *, int *, void *))                                   \
  X(describeError, MPI_Error_string, (int, char *, int *))                     \
  X(duplicate, MPI_Comm_dup, (mpi::Handle, mpi::Handle *))                     \
  X(finalize, MPI_Finalize, ())                                                \
  X(gatherAll, MPI_Allgather,                                                  \
    (const void *, int, mpi::Handle, void *, int, mpi::Handle, mpi::Handle))   \
  X(getCount, MPI_Get_count, (const mpi::Status *, mpi::Handle, int *))        \
  X(getRank, MPI_Comm_rank, (mpi::Handle, int *))                              \
  X(getSize, MPI_Comm_size, (mpi::Handle, int *))                              \
  X(getThreadLevel, MPI_Query_thread, (int *))                                 \
  X(getVersion, MPI_Get_library_version, (char *, int *))                      \
  X(initialize, MPI_Init_thread, (int *, char ***, int, int *))                \
  X(isFinalized, MPI_Finalized, (int *))                                       \
  X(isInitialized, MPI_Initialized, (int *))                                   \
  X(probe, MPI_Iprobe, (int, int, mpi::Handle, int *, mpi::Status *))          \
  X(receive, MPI_Irecv,                                                        \
    (void *, int, mpi::Handle, int, int, mpi::Handle, mpi::Handle *))          \
  X(send, MPI_Isend,                                                           \
    (const void *, int, mpi::Handle, int, int, mpi::Handle, mpi::Handle *))    \
  X(setAttribute, MPI_Comm_set_attr, (mpi::Handle, int, void *))               \
  X(setErrorHandler, MPI_Comm_set_errhandler, (mpi::Handle, mpi::Handle))      \
  X(test, MPI_Test, (mpi::Handle *, int *, mpi::Status *))

struct Mpi {
  /// Of `TERCET_MPI`, or else the system's. The library then stays loaded.
  static absl::StatusOr<Mpi> open();

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator.
#define TERCET_DECLARE(member, symbol, parameters)                             \
  int(*member) parameters = nullptr;
  TERCET_MPI_FUNCTIONS(TERCET_DECLARE)
#undef TERCET_DECLARE
};

} // namespace tercet::ranks

#endif // TERCET_RUNTIME_RANKS_MPI_H
