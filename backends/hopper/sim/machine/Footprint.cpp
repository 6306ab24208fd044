#include "backends/hopper/sim/machine/Footprint.h"

#include "backends/hopper/sim/Fault.h"

#include <algorithm>

namespace tercet::sim {

void Footprint::add(const char *bytes, uint64_t size, bool isWrite) {
  constexpr uint64_t kLine = 64;
  for (auto at = reinterpret_cast<uintptr_t>(bytes), end = at + size;
       at < end;) {
    uint64_t count = std::min(end - at, kLine - at % kLine);
    uint64_t bits = ~uint64_t{0} >> (kLine - count) << at % kLine;
    Line &line = lines[at / kLine];
    line.used |= bits;
    line.written |= isWrite ? bits : 0;
    at += count;
  }
}

bool Footprint::conflictsWith(const Footprint &other) const {
  return std::ranges::any_of(lines, [&](const auto &entry) {
    auto found = other.lines.find(entry.first);
    return found != other.lines.end() &&
           ((entry.second.written & found->second.used) ||
            (entry.second.used & found->second.written));
  });
}

void Activity::startDuring(const std::shared_ptr<Activity> &last) {
  // More than a GPU would run at once.
  constexpr size_t kMostOverlapped = 8;
  last->isWatched = true;
  overlapped = {last};
  for (const std::shared_ptr<Activity> &earlier : last->overlapped)
    if (overlapped.size() < kMostOverlapped)
      overlapped.push_back(earlier);
}

void Activity::checkEarlyAccesses() const {
  for (const std::shared_ptr<Activity> &other : overlapped) {
    if (early.conflictsWith(other->all))
      failHazard("race in global memory: ", name, " may start before ",
                 other->name,
                 " ends, and uses its bytes with no griddepcontrol.wait");
    if (!other->releasesEarly)
      return;
  }
}

} // namespace tercet::sim
