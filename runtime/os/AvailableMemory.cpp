#include "runtime/os/AvailableMemory.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace tercet::os {
namespace fs = std::filesystem;

namespace {
/// Where one version of control groups keeps its figures.
struct Hierarchy {
  /// What precedes the group's path in /proc/self/cgroup.
  std::string_view marker;
  const char *mount;
  const char *limitFile;
  /// In memory.stat: what cannot be reclaimed, unlike cached files.
  const char *anonymousKey;
};
} // namespace

static constexpr Hierarchy kHierarchies[] = {
    {"0::/", "sys/fs/cgroup", "memory.max", "anon"},
    {":memory:/", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"},
};

/// The number after `key` in a file of "key number" lines.
static std::optional<uint64_t> readField(const fs::path &path,
                                         std::string_view key) {
  std::ifstream file(path);
  std::string name;
  for (uint64_t value = 0; file >> name >> value;) {
    if (name == key)
      return value;
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

static uint64_t getHeadroom(const fs::path &group, const Hierarchy &hierarchy) {
  uint64_t limit = 0;
  if (!(std::ifstream(group / hierarchy.limitFile) >> limit))
    return UINT64_MAX;
  uint64_t used =
      readField(group / "memory.stat", hierarchy.anonymousKey).value_or(0);
  return limit - std::min(limit, used);
}

uint64_t getAvailableMemory(const fs::path &root) {
  uint64_t available = UINT64_MAX;
  fs::path meminfo = root / "proc/meminfo";
  if (std::optional<uint64_t> free = readField(meminfo, "MemAvailable:"))
    available = (*free + readField(meminfo, "SwapFree:").value_or(0)) * 1024;

  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const Hierarchy &hierarchy : kHierarchies) {
      size_t marker = line.find(hierarchy.marker);
      if (marker == std::string::npos)
        continue;
      // The limit of every ancestor applies too.
      fs::path group = root / hierarchy.mount;
      available = std::min(available, getHeadroom(group, hierarchy));
      for (const fs::path &part :
           fs::path(line.substr(marker + hierarchy.marker.size())))
        available = std::min(available, getHeadroom(group /= part, hierarchy));
    }
  }
  return available;
}

} // namespace tercet::os
