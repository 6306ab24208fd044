#ifndef TERCET_RUNTIME_PROGRAM_H
#define TERCET_RUNTIME_PROGRAM_H

#include "runtime/Signature.h"
#include "runtime/artifact/Reader.h"

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tercet {

struct Binding;

/// An artifact, checked and ready to be bound to devices. None of its code has
/// been loaded.
struct Program {
  static absl::StatusOr<std::shared_ptr<const Program>>
  load(const std::string &path,
       artifact::Loading loading = artifact::Loading::Copy);

  /// Tells artifacts apart.
  uint64_t getChecksum() const;

  /// Absolute. The file may be gone.
  std::string path;
  artifact::MappedArtifact artifact;
  Signature signature;
  /// With a parameter for each shard.
  Signature hostSignature;

  /// The bindings that its sessions share (`Driver::sharesDevices`), by driver,
  /// ordinal and logical device. Each lasts as long as some session uses it.
  mutable std::map<std::tuple<const Driver *, size_t, size_t>,
                   std::weak_ptr<const Binding>>
      sharedBindings;
  mutable std::mutex sharing;
};

} // namespace tercet

#endif // TERCET_RUNTIME_PROGRAM_H
