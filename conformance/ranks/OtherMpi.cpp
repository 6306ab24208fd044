// Stands for a library of another ABI.

#include <cstring>

extern "C" [[gnu::visibility("default")]] int
// NOLINTNEXTLINE(readability-identifier-naming): MPI's name.
MPI_Get_library_version(char *version, int *length) {
  static constexpr char kVersion[] = "Open MPI v5.0.11, package: Open MPI";
  std::memcpy(version, kVersion, sizeof(kVersion));
  *length = sizeof(kVersion) - 1;
  return 0;
}
