#ifndef TERCET_COMPILER_FRONTEND_MODELFOLDER_H
#define TERCET_COMPILER_FRONTEND_MODELFOLDER_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace tercet::frontend {

/// A model may name only files under its own folder, or under that of the
/// resolved `modelFile`. If `name` is another, this gives the rest of a message
/// that has just named it. A file that is missing passes.
std::optional<std::string> explainIfOutside(llvm::StringRef modelFile,
                                            llvm::StringRef name);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_MODELFOLDER_H
