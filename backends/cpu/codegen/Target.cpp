#include "backends/cpu/codegen/Target.h"

#include "backends/cpu/driver/Features.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

namespace tercet::cpu {

/// Only what kernels gain from, so that an artifact runs on as many machines as
/// it can.
constexpr std::array kUsefulFeatures = {
    "sse3",     "ssse3",    "sse4.1",     "sse4.2",   "popcnt",
    "avx",      "avx2",     "fma",        "f16c",     "bmi",
    "bmi2",     "lzcnt",    "avx512f",    "avx512vl", "avx512bw",
    "avx512dq", "avx512cd", "avx512vnni", "avxvnni"};

std::optional<Target> Target::get(llvm::StringRef name) {
  Target target;
  target.name = name;
  llvm::StringMap<bool> has;
  llvm::StringRef suffix = name.drop_until([](char c) { return c == '+'; });
  name = name.drop_back(suffix.size());
  if (name == "host") {
    target.tuning = llvm::sys::getHostCPUName();
    for (const std::string &feature : getHostFeatures())
      has[feature] = true;
    has["amx-tile"] = has.lookup("amx-tile") && requestAmx().ok();
  } else {
    if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) == llvm::X86::CK_None)
      return std::nullopt;
    target.tuning = name.starts_with("x86-64") ? "generic" : name;
    llvm::SmallVector<llvm::StringRef> features;
    llvm::X86::getFeaturesForCPU(name, features);
    for (llvm::StringRef feature : features) {
      has[feature] = true;
      llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, has);
    }
  }
  llvm::copy_if(kUsefulFeatures, std::back_inserter(target.features),
                [&](const char *feature) { return has.lookup(feature); });
  if (has.lookup("avx512f")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
  } else if (has.lookup("avx")) {
    target.vectorBytes = 32;
  }
  target.integerBytes = has.lookup("avx512bw") ? 64
                        : has.lookup("avx2")   ? 32
                                               : 16;
  target.multipliesBytes = has.lookup("ssse3");
  target.hasVnni =
      has.lookup(target.integerBytes == 64 ? "avx512vnni" : "avxvnni");
  target.hasAmx = target.hasVnni && has.lookup("avx512bw") &&
                  has.lookup("amx-tile") && has.lookup("amx-int8") &&
                  has.lookup("amx-bf16");
  target.hasBf16Dots = has.lookup("avx512bw") && has.lookup("avx512bf16");
  target.isTrapped = suffix == "+trapped-amx";
  // Tuned for AMD's CPUs, LLVM 21 renames tile registers after it has
  // configured them, so that the first use of one faults.
  if (target.hasAmx || target.isTrapped)
    target.tuning = "sapphirerapids";
  if (suffix.empty())
    return target;
  target.hasVnni = target.isEmulated = true;
  target.hasAmx = target.isTrapped || suffix == "+emulated-amx";
  target.hasBf16Dots = suffix == "+emulated-avx512bf16";
  if (!target.hasAmx && !target.hasBf16Dots)
    return std::nullopt;
  return target;
}

std::string Target::describeInstructions() const {
  return llvm::join(features, ",") + (hasAmx ? ",amx" : "") +
         (hasBf16Dots ? ",avx512bf16" : "") + (isEmulated ? ",emulated" : "") +
         (isTrapped ? ",trapped" : "");
}

std::optional<std::vector<Target>> Target::getAll(llvm::StringRef list,
                                                  std::string &unknown) {
  std::vector<Target> targets;
  for (llvm::StringRef name : llvm::split(list, ',')) {
    std::optional<Target> target = get(name.trim());
    if (!target) {
      unknown = name;
      return std::nullopt;
    }
    if (llvm::none_of(targets, [&](const Target &other) {
          return other.describeInstructions() == target->describeInstructions();
        }))
      targets.push_back(*target);
  }
  std::ranges::stable_sort(targets, std::greater(), [](const Target &target) {
    return std::tuple(target.vectorBytes, target.integerBytes, target.hasAmx,
                      target.hasVnni, target.hasBf16Dots,
                      target.features.size());
  });
  auto has = [&](int64_t bytes) {
    return std::ranges::count(targets, bytes, &Target::vectorBytes) > 0;
  };
  for (Target &target : targets)
    target.sharesWeights = has(64) && has(32) && target.vectorBytes >= 32;
  return targets;
}

} // namespace tercet::cpu
