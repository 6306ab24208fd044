#ifndef TERCET_COMPILER_FRONTEND_GENAIEXPORT_H
#define TERCET_COMPILER_FRONTEND_GENAIEXPORT_H

#include <cstdint>
#include <string>

namespace tercet {

/// The file that marks a folder from onnxruntime-genai's builder.
inline constexpr const char *kGenaiConfig = "genai_config.json";

/// What that says about the folder's decoder.
struct GenaiExport {
  /// Of the ONNX model.
  std::string path;
  /// The most tokens in a sequence.
  int64_t context = 0;
  /// Whether it is for CUDA, whose QMoE has a layout of its own by default.
  bool isForCuda = false;
  /// The names of the model's inputs, and of its output.
  std::string tokens, positions, mask, logits;
};

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_GENAIEXPORT_H
