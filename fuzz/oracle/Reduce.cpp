// reduce INPUT DIRECTORY: shrinks an input on which the differential fuzzer
// fails, writes it as a conformance case, and prints a summary in JSON. The
// exit status is 1 if the input does not fail.
//
// reduce DIRECTORY: says what makes the case there fail.

#include "fuzz/generator/Choices.h"
#include "fuzz/generator/Generator.h"
#include "fuzz/oracle/Attempt.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <chrono>

using namespace tercet;
using namespace tercet::fuzz;
using conformance::Case;

namespace {

using Bytes = std::vector<uint8_t>;

/// Past this, what has been reached is good enough.
constexpr std::chrono::seconds kPatience(90);

bool isSame(const Case &x, const Case &y) {
  auto isSameCall = [](const conformance::Call &a, const conformance::Call &b) {
    return a.threads == b.threads &&
           std::ranges::equal(a.inputs, b.inputs, [](auto &p, auto &q) {
             return p.data.shape == q.data.shape &&
                    p.data.bytes == q.data.bytes &&
                    p.misalignment == q.misalignment && p.alias == q.alias;
           });
  };
  return x.program == y.program && x.options.disabled == y.options.disabled &&
         x.options.profiles == y.options.profiles &&
         x.options.allowTf32 == y.options.allowTf32 &&
         x.options.allowFp8Sums == y.options.allowFp8Sums &&
         x.options.allowFlashRounding == y.options.allowFlashRounding &&
         x.options.allowBf16 == y.options.allowBf16 &&
         x.options.thresholdSeed == y.options.thresholdSeed &&
         x.options.configurationSeed == y.options.configurationSeed &&
         x.options.verifiesEachPass == y.options.verifiesEachPass &&
         x.options.donations == y.options.donations &&
         x.options.devices == y.options.devices &&
         x.options.split == y.options.split &&
         x.options.transfer == y.options.transfer && x.schedule == y.schedule &&
         std::ranges::equal(x.calls, y.calls, isSameCall);
}

bool fails(const Case &test, std::string_view kind) {
  std::optional<conformance::Fault> fault = attempt(test).fault;
  return fault && fault->kind == kind;
}

class Reducer {
public:
  Reducer(Bytes bytes, std::string kind)
      : bytes(std::move(bytes)), kind(std::move(kind)),
        best(generate(this->bytes)) {}

  Generated run() {
    // One call is enough, and quicker.
    std::vector<conformance::Call> all = best.test.calls;
    for (size_t number = 0; number < all.size() && !call; ++number) {
      best.test.calls = {all[number]};
      if (fails(best.test, kind))
        call = number;
    }
    if (!call)
      best.test.calls = all;
    while (deleteRecords() || lowerBytes())
      ;
    return best;
  }

private:
  /// Whether `candidate` is kept, and is another case.
  bool tryBytes(const Bytes &candidate) {
    if (candidate == bytes || std::chrono::steady_clock::now() > deadline)
      return false;
    Generated next = generate(candidate);
    // A program that has become static has fewer calls.
    if (next.test.calls.size() <= call.value_or(0) || next.ops > best.ops)
      return false;
    if (call)
      next.test.calls = {next.test.calls[*call]};
    bool isNew = !isSame(next.test, best.test);
    if (isNew && !fails(next.test, kind))
      return false;
    bytes = candidate;
    best = std::move(next);
    return isNew;
  }

  bool deleteRecords() {
    bool changed = false;
    bytes.resize(std::min(llvm::alignTo(bytes.size(), kRecordBytes),
                          kMaxRecords * kRecordBytes));
    for (size_t record = bytes.size() / kRecordBytes; record-- > 1;) {
      Bytes fewer = bytes;
      auto first =
          fewer.begin() + static_cast<ptrdiff_t>(record * kRecordBytes);
      fewer.erase(first, first + kRecordBytes);
      changed |= tryBytes(fewer);
    }
    return changed;
  }

  bool lowerBytes() {
    bool changed = false;
    for (size_t run : {kRecordBytes, kRecordBytes / 8, size_t{1}})
      for (size_t start = 0; start < bytes.size(); start += run) {
        Bytes lower = bytes;
        std::fill_n(&lower[start], run, 0);
        // Larger tensors would be no simpler.
        lower[kSmallByte] = bytes[kSmallByte];
        changed |= tryBytes(lower);
      }
    return changed;
  }

  Bytes bytes;
  std::string kind;
  Generated best;
  std::optional<size_t> call;
  std::chrono::steady_clock::time_point deadline =
      std::chrono::steady_clock::now() + kPatience;
};

/// The first optimisation that makes it fail as they are turned on one by one,
/// or else the stage that fails.
std::string findCulprit(Case test, std::string_view kind,
                        const std::string &stage) {
  // The reference shares nothing else with the compiler.
  if (kind.starts_with("the reference"))
    return "the stage import";
  auto given = test.options.disabled;
  for (const Optimization &optimization : kOptimizations)
    test.options.disabled.emplace(optimization.name);
  if (fails(test, kind))
    // Writing the weights is the compiler's last stage.
    return stage == "weights" ? "the generated code, with no optimisation"
                              : "the stage " + stage;
  for (const Optimization &optimization : kOptimizations)
    if (!given.contains(optimization.name)) {
      test.options.disabled.erase(std::string(optimization.name));
      if (fails(test, kind))
        return "the optimisation " + std::string(optimization.name);
    }
  return "unknown, as it does not always fail";
}

std::string describe(std::string_view kind, std::string_view culprit) {
  return llvm::formatv("Found by fuzzing: {0}, because of {1}.", kind, culprit);
}

int blame(const char *directory) {
  absl::StatusOr<Case> test = Case::read(directory);
  if (!test.ok()) {
    llvm::errs() << test.status().message() << '\n';
    return 2;
  }
  auto [fault, stage] = attempt(*test);
  if (!fault) {
    llvm::errs() << directory << " does not fail\n";
    return 1;
  }
  llvm::outs() << describe(fault->kind, findCulprit(*test, fault->kind, stage))
               << '\n';
  return 0;
}

} // namespace

int main(int argc, char **argv) {
  if (argc == 2)
    return blame(argv[1]);
  if (argc != 3) {
    llvm::errs() << "usage: reduce [INPUT] DIRECTORY\n";
    return 2;
  }
  llvm::ExitOnError orExit(std::string(argv[1]) + ": ", 2);
  auto file =
      orExit(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(argv[1])));
  Bytes bytes(file->getBufferStart(), file->getBufferEnd());
  Generated original = generate(bytes);
  Attempt first =
      original.test.calls.empty() ? Attempt() : attempt(original.test);
  if (!first.fault) {
    llvm::errs() << argv[1] << " does not fail\n";
    return 1;
  }

  Reducer reducer(bytes, first.fault->kind);
  auto [test, features, ops] = reducer.run();
  Attempt last = attempt(test);
  conformance::Fault fault = last.fault.value_or(*first.fault);
  std::string culprit = findCulprit(test, fault.kind, last.stage);
  test.about = describe(fault.kind, culprit);
  // A case that even the reference cannot take is still worth having.
  absl::Status status = test.write(argv[2]);
  if (status.ok() && recordExpectations(test).ok())
    status = test.write(argv[2]);
  if (!status.ok()) {
    llvm::errs() << status.message() << '\n';
    return 2;
  }
  llvm::json::Array steps;
  for (llvm::StringRef feature : features)
    if (feature.consume_front("step:"))
      steps.push_back(feature.str());
  llvm::outs() << llvm::json::Object{{"kind", fault.kind},
                                     {"detail",
                                      llvm::json::fixUTF8(fault.detail)},
                                     {"culprit", culprit},
                                     {"steps", std::move(steps)},
                                     {"ops", ops}}
               << '\n';
  return 0;
}
