#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_GGUFSETTINGS_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_GGUFSETTINGS_H

#include "compiler/frontend/checkpoint/Settings.h"
#include "formats/Gguf.h"

namespace tercet::frontend {

/// The config.json that says what a GGUF file's metadata does, so that one
/// reader serves both. `name` is the file's.
Settings translateGgufSettings(const formats::Gguf &gguf,
                               const std::string &name, Problem &problem);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_GGUFSETTINGS_H
