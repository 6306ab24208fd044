#include "runtime/device/FirstFit.h"

#include <algorithm>

namespace tercet {

char *FirstFit::take(size_t size) {
  if (holes.capacity() < blockCount + 2)
    holes.reserve(2 * (blockCount + 2));
  auto hole = std::ranges::find_if(
      holes, [&](std::span<char> each) { return each.size() >= size; });
  if (hole == holes.end())
    return nullptr;
  char *start = hole->data();
  *hole = hole->subspan(size);
  if (hole->empty())
    holes.erase(hole);
  ++blockCount;
  return start;
}

void FirstFit::give(std::span<char> block) {
  auto hole = holes.insert(
      std::ranges::lower_bound(holes, block.data(), {}, &std::span<char>::data),
      block);
  auto mergeWithNext = [&](auto first) {
    auto next = first + 1;
    if (next == holes.end() || first->data() + first->size() != next->data())
      return;
    *first = {first->data(), first->size() + next->size()};
    holes.erase(next);
  };
  mergeWithNext(hole);
  if (hole != holes.begin())
    mergeWithNext(hole - 1);
  --blockCount;
}

} // namespace tercet
