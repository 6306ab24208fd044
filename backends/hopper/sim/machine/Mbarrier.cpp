#include "backends/hopper/sim/machine/Mbarrier.h"

namespace tercet::sim {

static int64_t checkRange(std::string_view what, int64_t count, int64_t least) {
  constexpr int64_t kMost = (1 << 20) - 1;
  if (count < least || count > kMost)
    failHazard("the mbarrier's ", what, " would be ", count,
               ", which is outside ", least, " to ", kMost);
  return count;
}

void Mbarrier::initialize(int64_t count) {
  if (!work.empty())
    failHazard("missing wait: the copy at line ", work.front().line,
               " has yet to complete on this mbarrier");
  expected = pending = checkRange("expected count", count, 1);
  phase = bytes = 0;
  released = completed = {};
}

void Mbarrier::arrive(int64_t count) {
  addPending(-checkRange("arrival count", count, 1));
  settle();
}

void Mbarrier::addBytes(int64_t count) {
  bytes = checkRange("transaction count", bytes + count, 1 - (1 << 20));
  settle();
}

void Mbarrier::addPending(int64_t count) {
  pending = checkRange("pending count", pending + count, 0);
}

void Mbarrier::addExpected(int64_t count) {
  expected = checkRange("expected count", expected + count, 0);
}

void Mbarrier::settle() {
  if (pending != 0 || bytes != 0)
    return;
  ++phase;
  pending = expected;
  completed = released;
  isAwaited = false;
}

std::string Mbarrier::describe() const {
  return absl::StrCat("an mbarrier whose phase ", phase, " lacks ", pending,
                      " of ", expected, " arrivals and ", bytes, " bytes");
}

} // namespace tercet::sim
