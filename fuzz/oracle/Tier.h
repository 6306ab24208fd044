#ifndef TERCET_FUZZ_ORACLE_TIER_H
#define TERCET_FUZZ_ORACLE_TIER_H

#include "conformance/harness/Runner.h"

namespace tercet::fuzz {

/// With TERCET_FUZZ_GRAPHS, only the graph passes are tested, without LLVM.
inline bool testsGraphs() { return std::getenv("TERCET_FUZZ_GRAPHS"); }

inline conformance::Outcome runTier(const conformance::Case &test) {
  return testsGraphs() ? conformance::interpret(test)
                       : conformance::run(test, conformance::listDevices());
}

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_ORACLE_TIER_H
