#ifndef TERCET_CONFORMANCE_HARNESS_RUNNER_H
#define TERCET_CONFORMANCE_HARNESS_RUNNER_H

#include "conformance/harness/Case.h"
#include "reference/check/Expectation.h"
#include "runtime/device/DeviceList.h"

namespace tercet::conformance {

struct Fault {
  /// A few fixed words, the same for faults that are alike.
  std::string kind;
  std::string detail;
};

struct Outcome {
  /// The first one ends the run.
  std::optional<Fault> fault;
  /// For each output of each call on each device, or for a call that failed.
  std::vector<check::Verdict> verdicts;
  std::vector<std::string> kernelNames;
  /// How those were generated, each as `TARGET PATH` or, for a setting whose
  /// value is a word, `TARGET NAME=WORD`.
  std::vector<std::string> paths;
};

/// Each kind of device of every driver in backends/drivers, or those that
/// TERCET_TEST_DEVICES lists. Ends the process if one of those is missing, or
/// by default the CPU, Vulkan or the simulator.
std::vector<DeviceId> listDevices();

/// Compiles once, in this process, and makes each call on each device. Results
/// must agree with the reference and with what the case expects, and have the
/// same bits on one thread. Nothing may change but donated inputs. A program
/// of several logical devices runs with all of them of the first kind, and then
/// on a mix.
Outcome run(const Case &test, std::span<const DeviceId> devices);

/// Generates no code: holds the program to the reference as the graph passes
/// leave it (Lowered.h).
Outcome interpret(const Case &test);

/// Has each call expect what the reference gives.
absl::Status recordExpectations(Case &test);

} // namespace tercet::conformance

#endif // TERCET_CONFORMANCE_HARNESS_RUNNER_H
