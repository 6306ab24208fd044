#ifndef TERCET_RUNTIME_DEVICE_FIRSTFIT_H
#define TERCET_RUNTIME_DEVICE_FIRSTFIT_H

#include <span>
#include <vector>

namespace tercet {

/// Divides a range of addresses, which it never touches. A block goes to the
/// lowest place where it fits and merges with its neighbours when freed, so a
/// sequence of requests that repeats gets the same addresses.
class FirstFit {
public:
  explicit FirstFit(std::span<char> whole) : whole(whole), holes{whole} {}

  /// Null if there is no room.
  char *take(size_t size);
  void give(std::span<char> block);

  bool contains(const char *address) const {
    return address >= whole.data() && address < whole.data() + whole.size();
  }
  bool isUnused() const { return blockCount == 0; }

private:
  std::span<char> whole;
  /// In order of address; no two touch. There is always room for one more than
  /// `blockCount`, so that freeing cannot fail.
  std::vector<std::span<char>> holes;
  size_t blockCount = 0;
};

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_FIRSTFIT_H
