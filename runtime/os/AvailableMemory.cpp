#include "runtime/os/AvailableMemory.h"

#include "runtime/os/ControlGroups.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace tercet::os {
namespace fs = std::filesystem;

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

static uint64_t getHeadroom(const ControlGroup &group) {
  bool isV2 = group.version == 2;
  uint64_t limit = 0;
  if (!(std::ifstream(group.folder /
                      (isV2 ? "memory.max" : "memory.limit_in_bytes")) >>
        limit))
    return UINT64_MAX;
  // Unlike cached files, anonymous and shared memory cannot be dropped.
  uint64_t used = 0;
  for (const char *key :
       {isV2 ? "anon" : "total_rss", isV2 ? "shmem" : "total_shmem"})
    used += readField(group.folder / "memory.stat", key).value_or(0);
  return limit - std::min(limit, used);
}

uint64_t getAvailableMemory(const fs::path &root) {
  uint64_t available = UINT64_MAX;
  fs::path meminfo = root / "proc/meminfo";
  if (std::optional<uint64_t> free = readField(meminfo, "MemAvailable:"))
    available = (*free + readField(meminfo, "SwapFree:").value_or(0)) * 1024;

  for (const ControlGroup &group : listControlGroups("memory", root))
    available = std::min(available, getHeadroom(group));
  return available;
}

} // namespace tercet::os
