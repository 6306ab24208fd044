#ifndef TERCET_COMPILER_FRONTEND_IMPORTOPTIONS_H
#define TERCET_COMPILER_FRONTEND_IMPORTOPTIONS_H

#include <set>
#include <string>

namespace tercet {

/// On a module whose importer has done what `--split` asks.
inline constexpr char kAlreadySplitAttr[] = "tercet.already_split";

struct ImportOptions {
  /// Chooses among the device configurations of an ONNX model.
  int devices = 0;
  /// Names of an ONNX model's dimensions that do not mean equal sizes.
  std::set<std::string> freeDimensions;
  /// Whether each value that passes between the nodes of an ONNX model's main
  /// graph becomes an output too, after the model's own.
  bool exposesValues = false;
  /// For a checkpoint, as in `CompileOptions`.
  std::string quantize, activations, cacheType;
  /// Whether a language model is divided among the `devices` by heads and
  /// widths.
  bool splitsTensors = false;
  /// Whether its sums over devices are then collectives.
  bool usesCollectives = false;
};

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_IMPORTOPTIONS_H
