// The libFuzzer target that runs generated programs on every device against the
// reference. If TERCET_FUZZ_LOG names a file, each program adds a line to it.
// With TERCET_FUZZ_SPREAD, every new program has logical devices.

#include "conformance/harness/Runner.h"
#include "fuzz/generator/Choices.h"
#include "fuzz/generator/Generator.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

#include <random>

using namespace tercet;
using namespace tercet::fuzz;

namespace {

/// libFuzzer keeps an input that sets a new one of these, as it would for a new
/// edge in instrumented code.
__attribute__((
    used, section("__libfuzzer_extra_counters"))) uint8_t counters[1 << 14];

/// Each feature counts by itself, and together with each step and path.
void count(const std::set<std::string> &features) {
  for (const std::string &feature : features)
    for (const std::string &other : features)
      if (other == feature || other.starts_with("step:") ||
          other.starts_with("path:"))
        counters[llvm::xxh3_64bits(feature + other) % std::size(counters)] = 1;
}

void log(llvm::ArrayRef<uint8_t> input, const std::set<std::string> &features,
         bool isDiscarded) {
  const char *path = std::getenv("TERCET_FUZZ_LOG");
  if (!path)
    return;
  std::error_code error;
  llvm::raw_fd_ostream file(path, error, llvm::sys::fs::OF_Append);
  if (error)
    llvm::reportFatalUsageError(llvm::Twine(path) + ": " + error.message());
  file << llvm::json::Object{{"input", llvm::xxh3_64bits(input)},
                             {"features", llvm::json::Array(features)},
                             {"discarded", isDiscarded}}
       << '\n';
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer gives the names.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Generated generated = generate({data, size});
  if (generated.test.calls.empty())
    return -1;
  conformance::Outcome outcome =
      conformance::run(generated.test, conformance::listDevices());
  if (outcome.fault) {
    llvm::errs() << "FINDING: " << outcome.fault->kind << ": "
                 << outcome.fault->detail << '\n';
    std::abort();
  }
  std::set<std::string> &features = generated.features;
  // A kernel's name is its number, its kind and its shape.
  for (llvm::StringRef name : outcome.kernelNames)
    features.insert("kernel:" + name.split('_').second.rsplit('_').first.str());
  for (const std::string &path : outcome.paths)
    features.insert("path:" + path);
  for (check::Verdict verdict : outcome.verdicts)
    features.insert("verdict:" + std::string(getName(verdict)));
  count(features);
  log({data, size}, features,
      llvm::none_of(outcome.verdicts, check::isAgreement));
  return 0;
}

/// Works on whole records. A compilation costs so much that each input had
/// better differ by more than a byte.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<uint8_t> bytes(data, data + size);
  auto randomize = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i)
      bytes[i] = static_cast<uint8_t>(random());
  };
  size_t records = size / kRecordBytes;
  if (records < 2 || random() % 2) {
    // Short programs are the quickest, and mutation makes them longer.
    bytes.resize((2 + std::min(random() % 6, random() % 6)) * kRecordBytes);
    randomize(0, bytes.size());
  } else {
    bytes.resize(records * kRecordBytes);
    size_t start = (1 + random() % records) * kRecordBytes;
    auto place = bytes.begin() + static_cast<ptrdiff_t>(start);
    if (records > 2 && random() % 3 == 0) {
      bytes.erase(start < bytes.size() ? place : place - kRecordBytes,
                  start < bytes.size() ? place + kRecordBytes : place);
    } else if (records < kMaxRecords && random() % 2) {
      bytes.insert(place, kRecordBytes, 0);
      randomize(start, start + kRecordBytes);
    }
    for (int changes = 0; changes < 16; ++changes) {
      size_t position = random() % bytes.size();
      randomize(position, position + 1);
    }
  }
  if (std::getenv("TERCET_FUZZ_SPREAD"))
    bytes[kSpreadByte] |= kSpreadBits;
  size = std::min(bytes.size(), maxSize);
  std::copy_n(bytes.begin(), size, data);
  return size;
}
// NOLINTEND(readability-identifier-naming)
