#include "runtime/Program.h"

#include "runtime/artifact/Layout.h"

#include "absl/status/status_macros.h"

#include <cstring>
#include <filesystem>

namespace tercet {

absl::StatusOr<std::shared_ptr<const Program>>
Program::load(const std::string &path, artifact::Loading loading) {
  auto program = std::make_shared<Program>();
  ABSL_ASSIGN_OR_RETURN(program->artifact, artifact::read(path, loading));
  ABSL_ASSIGN_OR_RETURN(program->signature,
                        Signature::create(program->artifact.contents));
  program->hostSignature = program->signature.expandShards();
  std::error_code ignored;
  program->path = std::filesystem::absolute(path, ignored);
  return program;
}

uint64_t Program::getChecksum() const {
  artifact::Checksum checksum = 0;
  std::memcpy(&checksum, artifact.file.getBytes().last(sizeof(checksum)).data(),
              sizeof(checksum));
  return checksum;
}

} // namespace tercet
