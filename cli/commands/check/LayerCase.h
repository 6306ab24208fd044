#ifndef TERCET_CLI_COMMANDS_CHECK_LAYERCASE_H
#define TERCET_CLI_COMMANDS_CHECK_LAYERCASE_H

#include "reference/layers/Kernels.h"

#include <filesystem>

namespace tercet::cli {

/// Writes a layer as a model of its own, with the inputs that it was given, in
/// the form of a conformance case (docs/testing.md).
absl::Status writeLayerCase(check::Layer &layer, const std::string &about,
                            const std::filesystem::path &directory);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_CHECK_LAYERCASE_H
