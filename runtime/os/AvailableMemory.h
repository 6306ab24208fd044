#ifndef TERCET_RUNTIME_OS_AVAILABLEMEMORY_H
#define TERCET_RUNTIME_OS_AVAILABLEMEMORY_H

#include <cstdint>
#include <filesystem>

namespace tercet::os {

/// How many more bytes this process can fill before the kernel would kill for
/// memory: the least that the machine and its control groups have left. Linux
/// overcommits, so a successful mmap does not tell. `root` holds proc and sys.
uint64_t getAvailableMemory(const std::filesystem::path &root = "/");

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_AVAILABLEMEMORY_H
