#ifndef TERCET_RUNTIME_CALL_H
#define TERCET_RUNTIME_CALL_H

#include "runtime/Executor.h"
#include "runtime/Program.h"
#include "runtime/abi/HostAbi.h"

namespace tercet {

/// The state behind the host table. It serves one call at a time, and is kept
/// between calls so that a warm one allocates nothing.
struct abi::Call {
public:
  Call(const Program &program, Bindings bindings,
       std::unique_ptr<Executor> executor);

  /// See Session::call, which has checked the arguments. `code` holds `entry`.
  absl::Status run(HostEntry entry, std::span<const char> code,
                   std::span<Tensor *const> sources,
                   std::span<Tensor *const> destinations,
                   const Setting &setting);

private:
  struct Input {
    Tensor *tensor = nullptr;
    /// Stands in for a tensor that kernels cannot use where it is.
    Tensor copy;
    /// Likewise, in the arena of the executor's step.
    DeviceMemory staged;
    /// Made on first use. The call keeps a reference of its own to it.
    Buffer *buffer = nullptr;
  };
  struct Output {
    Buffer *buffer = nullptr;
    std::vector<int64_t> shape;
    size_t size = 0;
    Tensor tensor;
    /// Its bytes, if they came with the call's wait.
    std::vector<char> mirror;
  };

  static const HostTable kHostTable;
  template <auto Method, typename Result, typename... Arguments>
  static Result enter(Call *call, Arguments... arguments) noexcept;

  // The entries of the host table that can fail.
  absl::StatusOr<Buffer *> input(int64_t index);
  absl::StatusOr<Buffer *> constant(int64_t slot);
  absl::StatusOr<Buffer *> allocate(const char *where, int64_t elementBits,
                                    int64_t rank, const int64_t *sizes);
  absl::StatusOr<Buffer *> makeWritable(Buffer *buffer);
  absl::Status launch(int64_t site, int64_t bufferCount,
                      Buffer *const *arguments, int64_t scalarCount,
                      const int64_t *scalars, const char *blamed);
  absl::Status read(Buffer *buffer, int64_t offset, int64_t bytes, void *to);
  absl::Status output(int64_t index, Buffer *buffer, const int64_t *sizes);
  absl::Status beginRegion(int64_t queue, int64_t count,
                           const int64_t *timepoints);
  absl::Status endRegion(int64_t *timepoint);
  absl::Status await(int64_t count, const int64_t *timepoints);
  absl::StatusOr<Buffer *> send(Buffer *buffer, int64_t device);
  absl::Status exchange(int64_t scatters, int64_t pulls, int64_t count,
                        Buffer **members);

  bool isRemote(size_t device) const {
    return bindings[device]->remoteRank.has_value();
  }
  bool overlapsAnotherInput(size_t index) const;
  Buffer *addAllocation(size_t device, size_t size,
                        const char *where = nullptr);
  double estimateCost(size_t kernel, std::span<const int64_t> scalars) const;
  Tensor *findDonor(size_t output);
  absl::Status separateOutputs();
  absl::Status conclude();
  void deliver(std::span<Tensor *const> destinations);

  const Program &program;
  Bindings bindings;
  std::unique_ptr<Executor> executor;
  BufferTable &buffers;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  absl::Status error;
  /// The terms of each kernel, unless no device has a use for them.
  std::vector<std::vector<const artifact::Work *>> work;
};

} // namespace tercet

#endif // TERCET_RUNTIME_CALL_H
