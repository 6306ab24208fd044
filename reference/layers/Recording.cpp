#include "reference/layers/Recording.h"

#include "compiler/ir/Kernel.h"
#include "runtime/os/AvailableMemory.h"

#include "absl/status/status_macros.h"
#include "mlir/IR/Matchers.h"

#include <xxhash.h>

using namespace mlir;

namespace tercet::check {

uint64_t hashBytes(std::span<const char> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

bool isWeight(Value tensor) { return matchPattern(tensor, m_Constant()); }

namespace {

class Recorder {
public:
  Recorder(ModuleOp program, Recording &recording)
      : kernels(program), recording(recording) {
    program.walk([&](DispatchOp op) { sites.push_back(op); });
    recording.launches.resize(sites.size());
  }

  absl::Status watch(const WatchedLaunch &launch) {
    DispatchOp op = sites[launch.site];
    // The launch that only checks indices writes nothing.
    if (kernels.lookup(op.getKernel())->hasAttr(kChecksFirstAttr) &&
        launch.scalars.back() != 0)
      return absl::OkStatus();
    return launch.hasRun ? recordResults(op, launch)
                         : recordOperands(op, launch);
  }

  bool isOutOfRoom() const { return room < 0; }

private:
  absl::Status recordOperands(DispatchOp op, const WatchedLaunch &launch) {
    RecordedLaunch &record = recording.launches[launch.site].emplace_back();
    ++recording.launchCount;
    for (auto [position, tensor] : llvm::enumerate(op.getTensors())) {
      DeviceMemory memory = launch.buffers[position];
      uint64_t &hash = record.hashes.emplace_back();
      if (launch.device.sharesHostMemory()) {
        hash =
            hashBytes({static_cast<const char *>(memory.address), memory.size});
        continue;
      }
      std::vector<char> bytes(memory.size);
      ABSL_RETURN_IF_ERROR(download(launch, memory, bytes));
      hash = hashBytes(bytes);
    }
    return absl::OkStatus();
  }

  absl::Status recordResults(DispatchOp op, const WatchedLaunch &launch) {
    RecordedLaunch &record = recording.launches[launch.site].back();
    size_t next = op.getTensors().size();
    for (int64_t tied : op.getTied()) {
      DeviceMemory memory = launch.buffers[tied == -1 ? next++ : tied];
      room -= static_cast<int64_t>(memory.size + sizeof(RecordedLaunch));
      if (isOutOfRoom())
        return absl::ResourceExhaustedError(
            "the results of all the kernels do not fit in memory; choose "
            "smaller sizes with --dim or --input");
      ABSL_RETURN_IF_ERROR(
          download(launch, memory, record.results.emplace_back(memory.size)));
    }
    return absl::OkStatus();
  }

  static absl::Status download(const WatchedLaunch &launch, DeviceMemory from,
                               std::vector<char> &to) {
    return to.empty() ? absl::OkStatus()
                      : launch.device.download(from, to.data());
  }

  SymbolTable kernels;
  std::vector<DispatchOp> sites;
  Recording &recording;
  /// In bytes. The reference needs the other half.
  int64_t room = static_cast<int64_t>(os::getAvailableMemory() / 2);
};

} // namespace

absl::StatusOr<Recording> Recording::take(Session &session, ModuleOp program,
                                          std::span<Tensor *const> inputs) {
  Recording recording;
  Recorder recorder(program, recording);
  Profile profile{.watch = std::bind_front(&Recorder::watch, &recorder)};
  recording.call.emplace(session, inputs, &profile);
  if (recorder.isOutOfRoom())
    return recording.call->status;
  return recording;
}

} // namespace tercet::check
