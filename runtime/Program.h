#ifndef TERCET_RUNTIME_PROGRAM_H
#define TERCET_RUNTIME_PROGRAM_H

#include "runtime/Signature.h"
#include "runtime/artifact/Reader.h"

#include <memory>
#include <string>

namespace tercet {

/// An artifact, checked and ready to be bound to devices. None of its code has
/// been loaded.
struct Program {
  static absl::StatusOr<std::shared_ptr<const Program>>
  load(const std::string &path,
       artifact::Loading loading = artifact::Loading::Copy);

  artifact::MappedArtifact artifact;
  Signature signature;
};

} // namespace tercet

#endif // TERCET_RUNTIME_PROGRAM_H
