// What the simulator exports besides the CUDA driver API.

#ifndef TERCET_BACKENDS_HOPPER_SIM_EXTENSIONS_H
#define TERCET_BACKENDS_HOPPER_SIM_EXTENSIONS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The reads or the writes of one kind of memory.
typedef struct TercetSimTraffic {
  /// Those of bulk copies and WGMMAs included.
  uint64_t bytes;
  /// How often a thread accessed 1, 2, 4, 8 and 16 bytes at once.
  uint64_t accesses[5];
} TercetSimTraffic;

typedef struct TercetSimCounters {
  /// Each counts once for a warp, or for each part of one that has diverged.
  uint64_t instructions;
  TercetSimTraffic globalReads;
  TercetSimTraffic globalWrites;
  TercetSimTraffic sharedReads;
  TercetSimTraffic sharedWrites;
  /// The passes over shared memory's banks beyond those that the accesses need.
  uint64_t bankConflicts;
  /// By where A is. Each counts once for a warpgroup.
  uint64_t wgmmasFromShared;
  uint64_t wgmmasFromRegisters;
} TercetSimCounters;

typedef void TercetSimObserver(const char *kernel,
                               const TercetSimCounters *counters, void *data);

/// Has `observer`, unless it is null, called after each launch that succeeds.
void tercetSimObserveLaunches(TercetSimObserver *observer, void *data);

typedef int TercetSimCondition(const void *data);

/// The next launches of this thread end early, with no error and with their
/// results unfinished, once `condition` gives other than 0. It may be null.
void tercetSimAbandonLaunchesIf(TercetSimCondition *condition,
                                const void *data);

/// Decides the order of blocks, warps and copies from here on.
void tercetSimSetSeed(uint64_t seed);

#ifdef __cplusplus
}
#endif

#endif // TERCET_BACKENDS_HOPPER_SIM_EXTENSIONS_H
