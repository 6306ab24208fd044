#ifndef TERCET_BACKENDS_CPU_CODEGEN_TARGET_H
#define TERCET_BACKENDS_CPU_CODEGEN_TARGET_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace tercet::cpu {

/// The x86-64 CPU that kernels are compiled for.
struct Target {
  /// `name` is `host` or one of LLVM's CPU names. For tests it may end with
  /// `+emulated-amx` or `+emulated-avx512bf16`, which take those units' paths
  /// with plain vector code in place of their instructions, or with
  /// `+trapped-amx`, which has AMX's instructions and does not ask for them.
  static std::optional<Target> get(llvm::StringRef name);

  /// Of a comma list of such names, the best first, and each set of features
  /// once. `unknown` is set to a name that is none.
  static std::optional<std::vector<Target>> getAll(llvm::StringRef list,
                                                   std::string &unknown);

  std::string describeInstructions() const;
  /// The bytes of one row of the sums that a microkernel keeps in registers.
  int64_t getTileBytes() const { return vectorBytes * vectorRegisters / 8; }

  std::string name;
  /// The CPU to schedule instructions for.
  std::string tuning;
  /// Beyond the baseline. The driver can test for each of these.
  std::vector<std::string> features;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// AVX and AVX-512F have their full width only for floats.
  int64_t integerBytes = 16;
  bool multipliesBytes = false;
  /// Products of small integers are added straight to 32-bit sums.
  bool hasVnni = false;
  /// These two are not among `features`: an artifact needs them only if some
  /// kernel uses them.
  bool hasAmx = false;
  bool hasBf16Dots = false;
  /// Each of those three that it has is emulated, or is trapped.
  bool isEmulated = false;
  bool isTrapped = false;
  /// The artifact has variants for both AVX and AVX-512, which then read
  /// weights in one layout (WeightLayout.h).
  bool sharesWeights = false;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_TARGET_H
