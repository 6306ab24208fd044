#ifndef TERCET_CLI_COMMANDS_BENCH_CALLER_H
#define TERCET_CLI_COMMANDS_BENCH_CALLER_H

#include "cli/commands/Workload.h"

#include "absl/status/status_macros.h"

#include <algorithm>

namespace tercet::cli {

/// Makes calls whose inputs are already on the device, and waits for it.
class Caller {
public:
  Caller(Session &session, std::span<Tensor *const> originals)
      : session(session), originals(originals), inputs(originals.size()),
        outputs(session.getProgram().signature.getOutputs().size()),
        inputAddresses(getAddresses(inputs)),
        outputAddresses(getAddresses(outputs)) {}

  absl::Status prepare() {
    for (size_t i = 0; i < inputs.size(); ++i)
      if (!inputs[i].hasValue())
        ABSL_RETURN_IF_ERROR(supply(i));
    return absl::OkStatus();
  }

  absl::Status call(Profile *profile, Trace *trace) {
    ABSL_RETURN_IF_ERROR(
        session.call(inputAddresses, outputAddresses, profile, trace));
    return session.getDevice(0)->synchronize();
  }

private:
  /// A call uses up its donated inputs. A small one, such as a position, gets
  /// its first value back. Copying a large one, such as a cache, would empty
  /// the CPU's caches, so it is fed from its output as in a decoding loop.
  absl::Status supply(size_t position) {
    constexpr size_t kLarge = size_t{1} << 20;
    const Tensor &original = *originals[position];
    const Signature &signature = session.getProgram().signature;
    if (std::optional<int64_t> to = signature.getInputs()[position].donatedTo) {
      Tensor &output = outputs[*to];
      if (output.getContents().size >= kLarge &&
          &output.getType() == &original.getType() &&
          std::ranges::equal(output.getShape(), original.getShape())) {
        inputs[position] = std::move(output);
        return absl::OkStatus();
      }
    }
    ABSL_ASSIGN_OR_RETURN(inputs[position], session.put(position, original));
    return absl::OkStatus();
  }

  Session &session;
  std::span<Tensor *const> originals;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Tensor *> inputAddresses;
  std::vector<Tensor *> outputAddresses;
};

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_BENCH_CALLER_H
