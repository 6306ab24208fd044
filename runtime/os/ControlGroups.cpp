#include "runtime/os/ControlGroups.h"

#include "absl/strings/str_split.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace tercet::os {
namespace fs = std::filesystem;

std::vector<ControlGroup> listControlGroups(std::string_view controller,
                                            const fs::path &root) {
  std::vector<ControlGroup> groups;
  std::ifstream file(root / "proc/self/cgroup");
  // Each line is NUMBER:CONTROLLER,...:PATH, with no controllers in version 2.
  for (std::string line; std::getline(file, line);) {
    std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3)
      continue;
    std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    int version = fields[1].empty() ? 2 : 1;
    if (version == 1 && std::ranges::count(controllers, controller) == 0)
      continue;
    fs::path folder = root / "sys/fs/cgroup" / (version == 1 ? controller : "");
    groups.push_back({folder, version});
    for (const fs::path &part : fs::path(fields[2]).relative_path())
      groups.push_back({folder /= part, version});
  }
  return groups;
}

} // namespace tercet::os
