#ifndef TERCET_FUZZ_ORACLE_ATTEMPT_H
#define TERCET_FUZZ_ORACLE_ATTEMPT_H

#include "conformance/harness/Runner.h"

namespace tercet::fuzz {

struct Attempt {
  /// A crash and a hang are faults too.
  std::optional<conformance::Fault> fault;
  /// The last stage of the compiler that started.
  std::string stage;
};

/// Runs the case as the fuzzer does, in a child of this process, which must
/// have one thread.
Attempt attempt(conformance::Case test);

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_ORACLE_ATTEMPT_H
