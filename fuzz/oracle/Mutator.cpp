// How libFuzzer makes a new input. It works on whole records, and changes one
// at a time: the kernels of the other steps are then in the caches already.
//
// With TERCET_FUZZ_SPREAD, every new program has logical devices.

#include "fuzz/generator/Choices.h"
#include "fuzz/oracle/Tier.h"

#include <random>

using namespace tercet::fuzz;

namespace {

using Record = std::array<uint8_t, kRecordBytes>;

class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  void mutate(std::vector<Record> &records) {
    if (records.size() < 2 || below(3) == 0) {
      // Short programs are the quickest, and mutation makes them longer.
      records.resize(2 + std::min(below(7), below(7)));
      std::ranges::generate(records, [&] { return makeRecord(); });
      return;
    }
    // A later step is the more likely, as fewer others depend on it.
    auto chooseStep = [&](size_t count) {
      return records.begin() + 1 +
             static_cast<ptrdiff_t>(std::max(below(count), below(count)));
    };
    size_t steps = records.size() - 1, kind = below(8);
    if (kind == 0)
      records.front() = makeRecord();
    else if (kind == 1 && steps > 1)
      records.erase(chooseStep(steps));
    else if (kind <= 3 && records.size() < kMaxRecords)
      records.insert(chooseStep(steps + 1), makeRecord());
    else if (kind == 4)
      *chooseStep(steps) = makeRecord();
    else
      changeChoices(*chooseStep(steps));
  }

private:
  size_t below(size_t limit) { return random() % limit; }

  Record makeRecord() {
    Record record;
    std::ranges::generate(record,
                          [&] { return static_cast<uint8_t>(random()); });
    return record;
  }

  /// Keeps the kind of step, which is the first byte. Most steps read only the
  /// start of their record.
  void changeChoices(Record &record) {
    for (size_t changes = 2 + below(6); changes > 0; --changes)
      record[1 + below(1 + below(kRecordBytes / 2))] =
          static_cast<uint8_t>(random());
  }

  std::mt19937 random;
};

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  std::vector<Record> records(size / kRecordBytes);
  std::copy_n(data, records.size() * kRecordBytes,
              reinterpret_cast<uint8_t *>(records.data()));
  Mutator(seed).mutate(records);
  records.front()[kSmallByte] = testsGraphs();
  if (std::getenv("TERCET_FUZZ_SPREAD"))
    records.front()[kSpreadByte] |= kSpreadBits;
  size = std::min(records.size() * kRecordBytes, maxSize);
  std::copy_n(reinterpret_cast<uint8_t *>(records.data()), size, data);
  return size;
}
