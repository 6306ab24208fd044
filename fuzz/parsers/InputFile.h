#ifndef TERCET_FUZZ_PARSERS_INPUTFILE_H
#define TERCET_FUZZ_PARSERS_INPUTFILE_H

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <unistd.h>

namespace tercet::fuzz {

/// A fuzzer's input as a file, for as long as this exists.
class InputFile {
public:
  InputFile(std::span<const uint8_t> bytes, const std::string &extension)
      : path(std::filesystem::temp_directory_path() /
             ("tercet-fuzz-" + std::to_string(getpid()) + extension)) {
    std::ofstream file(path, std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.write(reinterpret_cast<const char *>(bytes.data()), std::ssize(bytes));
  }
  ~InputFile() { unlink(path.c_str()); }

  const std::string path;
};

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_PARSERS_INPUTFILE_H
