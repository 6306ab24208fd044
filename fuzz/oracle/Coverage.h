// What one input reaches of the compiler. `--config=coverage` gives each region
// of its source a counter, from which `llvm-cov` reports lines and branches
// too.

#ifndef TERCET_FUZZ_ORACLE_COVERAGE_H
#define TERCET_FUZZ_ORACLE_COVERAGE_H

#include <cstdint>
#include <vector>

namespace tercet::fuzz {

/// The positions of the counters that have risen since the last call. There are
/// none in a build without counters.
std::vector<uint32_t> takeReachedRegions();

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_ORACLE_COVERAGE_H
