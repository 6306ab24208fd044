// What an artifact's host program may call. Released artifacts depend on this
// layout: entries are only ever appended, with a new version.

#ifndef TERCET_RUNTIME_ABI_HOSTABI_H
#define TERCET_RUNTIME_ABI_HOSTABI_H

#include <cstddef>
#include <cstdint>

namespace tercet::abi {

inline constexpr uint32_t kHostTableVersion = 5;

inline constexpr int64_t kMaxDevices = 64;

/// Each logical device has a queue for kernels, and one for transfers.
constexpr size_t getQueue(size_t device, bool copies) {
  return 2 * device + copies;
}
constexpr size_t getDeviceOfQueue(size_t queue) { return queue / 2; }
constexpr bool isCopyQueue(size_t queue) { return queue % 2 == 1; }

/// One call of a program. It owns every buffer reference that the host program
/// holds, so the program may return at any point without releasing them.
struct Call;

/// Reference-counted bytes on a device, holding one dense row-major tensor. An
/// `i1` takes a byte, which is true when it is not zero.
struct Buffer;

/// Why a call stops. The user reads "`where`: `format`", with each `{}` of
/// `format` replaced by the next of `values`. `where` comes from the model and
/// is never interpreted.
struct Failure {
  static constexpr int kMaxValues = 4;

  const char *where;
  const char *format;
  int64_t values[kMaxValues];
};

/// One kernel serves all the nodes of a model that compute the same thing, so
/// it cannot name the one that failed. Its checks give `where` as `#0`, `#1`
/// and so on, and each launch has a list of the nodes that those stand for. In
/// the list, a name has this mark before it and a NUL after it. A second NUL
/// ends it.
inline constexpr char kBlameMark = '#';

/// An entry that returns null or false has recorded the call's error, and the
/// host program returns at once. A returned buffer is a new reference.
struct HostTable {
  /// Inputs have been checked against the signature, named dimensions included.
  Buffer *(*input)(Call *, int64_t index);
  int64_t (*inputSize)(Call *, int64_t index, int64_t dimension);
  Buffer *(*constant)(Call *, int64_t slot);
  /// Uninitialised memory, but for a 0 in the last byte of packed elements,
  /// since no kernel writes a spare nibble. Fails for a negative size, a
  /// product that overflows or memory that cannot be had; `where` names the
  /// culprit.
  Buffer *(*allocate)(Call *, const char *where, int64_t elementBits,
                      int64_t rank, const int64_t *sizes);
  void (*retain)(Call *, Buffer *);
  void (*release)(Call *, Buffer *);
  /// Trades a reference for one to the same contents that may be written: the
  /// buffer itself if nothing else can see it, otherwise a copy. Constants and
  /// inputs that are not donated are always copied.
  Buffer *(*makeWritable)(Call *, Buffer *);
  /// `site` is a position in the artifact's table of sites, which gives the
  /// kernel. Before version 4 that table has one site for each kernel.
  bool (*launch)(Call *, int64_t site, int64_t bufferCount,
                 Buffer *const *buffers, int64_t scalarCount,
                 const int64_t *scalars);
  /// Copies bytes to the host. With one logical device, that is after all
  /// earlier launches; with more, what writes them must have been awaited.
  bool (*read)(Call *, Buffer *, int64_t offset, int64_t bytes, void *to);
  /// Takes a reference. `sizes` has the rank that the signature gives. The
  /// buffer may be an input, a constant or another output too.
  bool (*output)(Call *, int64_t index, Buffer *, const int64_t *sizes);

  // Version 2, for programs of several logical devices. Those allocate, make
  // writable, launch and send only inside regions, which give that work to a
  // queue. Memory goes back once it is released and all such work is done.

  /// The region runs after the queue's earlier ones, and after `timepoints`.
  bool (*beginRegion)(Call *, int64_t queue, int64_t count,
                      const int64_t *timepoints);
  /// `timepoint` is null if nothing will wait for the region.
  bool (*endRegion)(Call *, int64_t *timepoint);
  bool (*await)(Call *, int64_t count, const int64_t *timepoints);
  /// Gives a copy on another device. The region's queue is the copy queue of
  /// one of the two.
  Buffer *(*send)(Call *, Buffer *, int64_t device);

  // Version 3.

  /// As `launch`, with the list of nodes that `kBlameMark` describes.
  bool (*launchBlaming)(Call *, int64_t site, int64_t bufferCount,
                        Buffer *const *buffers, int64_t scalarCount,
                        const int64_t *scalars, const char *blamed);

  // Version 5, from which each shard is an input or an output of its own.

  /// A collective of `count` devices. Each has one of `buffers`, which are of
  /// one size, and these give way to the results. The references to them stay.
  /// A result has a part from each device, in order: its whole buffer, or if it
  /// `scatters`, that one of `count` equal parts which is for this device. The
  /// region's queue is the copy queue of the first, and the region is done when
  /// all results are. If it `pulls`, targets copy, and otherwise sources.
  bool (*exchange)(Call *, int64_t scatters, int64_t pulls, int64_t count,
                   Buffer **buffers);
};

/// The host program, exported under `kHostEntryName`. When it returns false,
/// either a table entry has recorded an error or it has filled in the failure.
using HostEntry = bool (*)(const HostTable *, Call *, Failure *);
inline constexpr char kHostEntryName[] = "tercet_main";

} // namespace tercet::abi

#endif // TERCET_RUNTIME_ABI_HOSTABI_H
