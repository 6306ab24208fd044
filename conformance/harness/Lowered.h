// Tests the graph passes without LLVM: the reference interpreter stands in for
// a device, and runs the program as those passes leave it.

#ifndef TERCET_CONFORMANCE_HARNESS_LOWERED_H
#define TERCET_CONFORMANCE_HARNESS_LOWERED_H

#include "conformance/harness/Case.h"
#include "runtime/Signature.h"

namespace tercet::conformance {

struct LoweredRun {
  /// The form that the program was in, for people to read.
  std::string form;
  /// The outputs of each of the case's calls.
  std::vector<absl::StatusOr<std::vector<Data>>> results;
};

/// `path` holds the case's program, whose signature is given. Fails if that
/// does not compile.
absl::StatusOr<std::vector<LoweredRun>>
interpretLowered(const std::string &path, const Case &test,
                 const Signature &signature);

} // namespace tercet::conformance

#endif // TERCET_CONFORMANCE_HARNESS_LOWERED_H
