#include "runtime/Program.h"

#include "absl/status/status_macros.h"

namespace tercet {

absl::StatusOr<std::shared_ptr<const Program>>
Program::load(const std::string &path, artifact::Loading loading) {
  auto program = std::make_shared<Program>();
  ABSL_ASSIGN_OR_RETURN(program->artifact, artifact::read(path, loading));
  ABSL_ASSIGN_OR_RETURN(program->signature,
                        Signature::create(program->artifact.contents));
  return program;
}

} // namespace tercet
