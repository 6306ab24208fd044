#include "compiler/frontend/Import.h"

#include "compiler/frontend/Legality.h"
#include "compiler/frontend/checkpoint/CheckpointImport.h"
#include "compiler/frontend/mlir/MlirImport.h"
#include "compiler/frontend/onnx/OnnxImport.h"
#include "compiler/ir/Program.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace tercet {

static OwningOpRef<ModuleOp> importGenaiFolder(StringRef path,
                                               MLIRContext &context,
                                               const ImportOptions &options) {
  FailureOr<GenaiExport> decoder = readGenaiConfig(path, context);
  return failed(decoder) ? nullptr : importGenai(*decoder, context, options);
}

/// What to do with a file of another framework.
static StringRef advise(StringRef extension) {
  return llvm::StringSwitch<StringRef>(extension)
      .Cases(".pt", ".pth", ".ckpt",
             ". Load it in PyTorch, and call tercet.compile(module, "
             "example_inputs)")
      .Case(".pt2", ". In Python, call tercet.compile(torch.export.load(path))")
      .Cases(".safetensors", ".bin",
             ". If it holds a language model's weights, give its folder, which "
             "has config.json")
      .Cases(".pb", ".tflite", ".h5", ".keras",
             ". Convert a model of TensorFlow or Keras to ONNX with tf2onnx")
      .Cases(".ort", ".engine", ".plan", ".xml", ".vmfb",
             ". Give the model that it was converted from")
      .Cases(".stablehlo", ".hlo", ". If it holds StableHLO, name it .mlir")
      .Default("");
}

OwningOpRef<ModuleOp> importModel(StringRef path, MLIRContext &context,
                                  const ImportOptions &options) {
  DialectRegistry registry;
  registerProgramDialects(registry);
  context.appendDialectRegistry(registry);
  for (StringRef name : registry.getDialectNames())
    context.getOrLoadDialect(name);

  OwningOpRef<ModuleOp> module;
  std::string extension = llvm::sys::path::extension(path).lower();
  bool isGenai = llvm::sys::fs::exists(path + "/" + kGenaiConfig);
  bool isCheckpoint =
      !isGenai && (extension == ".gguf" || llvm::sys::fs::is_directory(path));
  if (!isCheckpoint &&
      !(options.quantize + options.activations + options.cacheType).empty())
    emitError(UnknownLoc::get(&context))
        << "--quantize, --activations and --cache-type are for a language "
           "model's checkpoint. An export keeps the types that it has";
  else if (extension == ".onnx" && !isCheckpoint && !isGenai)
    module = importOnnx(path, context, options);
  else if (!options.freeDimensions.empty())
    emitError(UnknownLoc::get(&context))
        << "--free-dim is for ONNX models; in MLIR, take the name out of "
        << kDimsAttr;
  else if (isGenai)
    module = importGenaiFolder(path, context, options);
  else if (isCheckpoint)
    module = importCheckpoint(path, context, options);
  else if (extension == ".mlir" || extension == ".mlirbc")
    module = importMlir(path, context);
  else
    emitError(UnknownLoc::get(&context))
        << path
        << " is not a model: expected a .onnx, .mlir or .mlirbc file, or a "
           "checkpoint's folder or .gguf file"
        << advise(extension);

  if (!module || failed(checkLegality(*module)) || failed(verify(*module)))
    return nullptr;
  return module;
}

} // namespace tercet
