#ifndef TERCET_RUNTIME_OS_AVAILABLECPUS_H
#define TERCET_RUNTIME_OS_AVAILABLECPUS_H

#include <filesystem>

namespace tercet::os {

/// How many threads can run at once: the CPUs of the calling thread's affinity,
/// or the CPU quota of the process's control groups, rounded up, if that is
/// less. `root` holds proc and sys.
int countAvailableCpus(const std::filesystem::path &root = "/");

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_AVAILABLECPUS_H
