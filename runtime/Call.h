#ifndef TERCET_RUNTIME_CALL_H
#define TERCET_RUNTIME_CALL_H

#include "runtime/Binding.h"
#include "runtime/Buffer.h"
#include "runtime/Profile.h"
#include "runtime/Program.h"
#include "runtime/abi/HostAbi.h"

namespace tercet {

/// The state behind the host table. It serves one call at a time, and is kept
/// between calls so that a warm one allocates nothing.
struct abi::Call {
public:
  Call(const Program &program, const Binding &binding,
       std::unique_ptr<Queue> queue);

  /// See Session::call, which has checked the arguments.
  absl::Status run(HostEntry entry, std::span<Tensor *const> sources,
                   std::span<Tensor *const> destinations, Profile *times);

private:
  struct Input {
    Tensor *tensor = nullptr;
    /// Stands in for a tensor that kernels cannot use where it is.
    Tensor copy;
    /// Made on first use. The call keeps a reference of its own to it.
    Buffer *buffer = nullptr;
  };
  struct Output {
    Buffer *buffer = nullptr;
    std::vector<int64_t> shape;
    size_t size = 0;
    Tensor tensor;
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
  absl::Status launch(int64_t kernel, int64_t bufferCount,
                      Buffer *const *arguments, int64_t scalarCount,
                      const int64_t *scalars);
  absl::Status read(Buffer *buffer, int64_t offset, int64_t bytes, void *to);
  absl::Status output(int64_t index, Buffer *buffer, const int64_t *sizes);

  bool isUsableInPlace(const Tensor &tensor) const;
  bool overlapsAnotherInput(size_t index) const;
  absl::StatusOr<Buffer *> copy(DeviceMemory from);
  Tensor *findDonor(size_t output);
  absl::Status separateOutputs();
  void deliver(std::span<Tensor *const> destinations);

  const Program &program;
  const Binding &binding;
  std::unique_ptr<Queue> queue;
  BufferTable buffers;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<void *> addresses;
  Profile *profile = nullptr;
  absl::Status error;
};

} // namespace tercet

#endif // TERCET_RUNTIME_CALL_H
