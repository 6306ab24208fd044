// The libFuzzer target that runs generated programs against the reference. If
// TERCET_FUZZ_LOG names a file, each program adds a line to it.

#include "fuzz/generator/Generator.h"
#include "fuzz/oracle/Coverage.h"
#include "fuzz/oracle/Tier.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

#include <bitset>
#include <chrono>

using namespace tercet;
using namespace tercet::fuzz;

namespace {

/// libFuzzer keeps an input that sets a new one of these: first the regions of
/// the compiler, and then the hashes of what `listSignals` pairs.
constexpr uint32_t kRegions = 1 << 16, kPairs = 1 << 14;
__attribute__((used, section("__libfuzzer_extra_counters"))) uint8_t
    counters[kRegions + kPairs];

/// Code that the compiler generates has no counters. What stands in for them is
/// each path of a back end, alone and with each thing that steers it when it
/// runs.
std::vector<uint32_t> listSignals(const std::set<std::string> &features) {
  std::vector<uint32_t> signals = takeReachedRegions();
  for (uint32_t &region : signals)
    region %= kRegions;
  for (llvm::StringRef feature : features) {
    llvm::StringRef kind = feature.split(':').first;
    bool steers = kind == "values" || kind == "thresholds";
    for (llvm::StringRef other : features)
      if (other == feature || (steers && other.starts_with("path:")) ||
          (kind == "indices" && other.starts_with("step:")))
        signals.push_back(kRegions +
                          llvm::xxh3_64bits((feature + other).str()) % kPairs);
  }
  return signals;
}

/// The same for two inputs that differ only in bytes that chose nothing.
uint64_t identify(const conformance::Case &test, bool withCalls) {
  const CompileOptions &options = test.options;
  llvm::hash_code hash = llvm::hash_combine(
      test.program, llvm::hash_combine_range(options.disabled),
      llvm::hash_combine_range(options.profiles),
      llvm::hash_combine_range(options.donations), options.thresholdSeed,
      options.configurationSeed, options.allowTf32, options.devices,
      options.split, options.transfer);
  if (withCalls)
    for (const conformance::Call &call : test.calls)
      for (const conformance::Input &input : call.inputs)
        hash = llvm::hash_combine(hash, call.threads, input.misalignment,
                                  llvm::hash_combine_range(input.data.shape),
                                  llvm::hash_combine_range(input.data.bytes));
  return hash;
}

void log(llvm::json::Object entry) {
  const char *path = std::getenv("TERCET_FUZZ_LOG");
  if (!path)
    return;
  std::error_code error;
  llvm::raw_fd_ostream file(path, error, llvm::sys::fs::OF_Append);
  if (error)
    llvm::reportFatalUsageError(llvm::Twine(path) + ": " + error.message());
  file << std::move(entry) << '\n';
}

void addFeatures(const conformance::Outcome &outcome,
                 std::set<std::string> &features) {
  // A kernel's name is its number, its kind and its shape.
  for (llvm::StringRef name : outcome.kernelNames)
    features.insert("kernel:" + name.split('_').second.rsplit('_').first.str());
  for (const std::string &path : outcome.paths)
    features.insert("path:" + path);
  for (check::Verdict verdict : outcome.verdicts)
    features.insert("verdict:" + std::string(getName(verdict)));
}

} // namespace

/// Of several ranks, all but the first serve it from here on, and never fuzz.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" int LLVMFuzzerInitialize(int *, char ***) {
  if (!testsGraphs())
    conformance::listDevices();
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto start = std::chrono::steady_clock::now();
  auto [test, features, ops] = generate({data, size});
  static std::set<uint64_t> seen;
  if (test.calls.empty() || !seen.insert(identify(test, true)).second)
    return -1;
  // The generator builds with the compiler's own helpers.
  takeReachedRegions();
  conformance::Outcome outcome = runTier(test);
  if (outcome.fault) {
    llvm::errs() << "FINDING: " << outcome.fault->kind << ": "
                 << outcome.fault->detail << '\n';
    std::abort();
  }
  addFeatures(outcome, features);
  bool isDiscarded = llvm::none_of(outcome.verdicts, check::isAgreement);
  // Code has not been tested by a program whose values were not compared.
  std::vector<uint32_t> signals = listSignals(features);
  if (isDiscarded)
    signals.clear();
  std::vector<uint8_t> bitmap(std::size(counters) / 8);
  static std::bitset<std::size(counters)> known;
  bool isNew = false;
  for (uint32_t signal : signals) {
    isNew |= !known[signal];
    known[signal] = true;
    counters[signal] = 1;
    bitmap[signal / 8] |= 1 << signal % 8;
  }
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  log(llvm::json::Object{{"input", llvm::toHex(llvm::ArrayRef(data, size))},
                         {"program", llvm::utohexstr(identify(test, false))},
                         {"features", llvm::json::Array(features)},
                         {"signals", isNew ? llvm::toHex(bitmap) : ""},
                         {"ops", ops},
                         {"calls", test.calls.size()},
                         {"seconds", time.count()},
                         {"discarded", isDiscarded}});
  return 0;
}
