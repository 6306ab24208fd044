#ifndef TERCET_RUNTIME_OS_CONTROLGROUPS_H
#define TERCET_RUNTIME_OS_CONTROLGROUPS_H

#include <filesystem>
#include <string_view>
#include <vector>

namespace tercet::os {

struct ControlGroup {
  std::filesystem::path folder;
  /// 1 or 2. They name their files differently.
  int version;
};

/// The groups whose limits on `controller`, such as "cpu", apply to this
/// process: its own and their ancestors. `root` holds proc and sys.
std::vector<ControlGroup> listControlGroups(std::string_view controller,
                                            const std::filesystem::path &root);

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_CONTROLGROUPS_H
