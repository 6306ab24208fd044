#ifndef TERCET_BACKENDS_CPU_DRIVER_FEATURES_H
#define TERCET_BACKENDS_CPU_DRIVER_FEATURES_H

#include "absl/status/status.h"

#include <span>
#include <string>
#include <vector>

namespace tercet::cpu {

/// The features that artifacts may ask for and that this CPU has, with the
/// operating system's support, by LLVM's names. `TERCET_CPU_WITHOUT` is a comma
/// list of some to leave out.
std::vector<std::string> getHostFeatures();

/// Linux lets a process use AMX's registers only once it has asked, since they
/// make each signal's frame larger.
absl::Status requestAmx();

/// Names every feature of `needed` that is not among `present`.
absl::Status checkFeatures(std::span<const std::string> needed,
                           std::span<const std::string> present);

/// What the maker calls this CPU.
std::string getHostBrand();

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_DRIVER_FEATURES_H
