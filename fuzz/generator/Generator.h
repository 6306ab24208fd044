#ifndef TERCET_FUZZ_GENERATOR_GENERATOR_H
#define TERCET_FUZZ_GENERATOR_GENERATOR_H

#include "conformance/harness/Case.h"

#include <cstdint>

namespace tercet::fuzz {

struct Generated {
  /// It has no calls if the bytes hold no step, and expects nothing.
  conformance::Case test;
  /// What it holds, each as `KIND:NAME`.
  std::set<std::string> features;
  /// Those that compute or move tensors, or hold such ops.
  int64_t ops = 0;
};

/// A valid program with no undefined behaviour, from any bytes (Choices.h).
Generated generate(std::span<const uint8_t> bytes);

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_GENERATOR_GENERATOR_H
