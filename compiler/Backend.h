#ifndef TERCET_COMPILER_BACKEND_H
#define TERCET_COMPILER_BACKEND_H

#include "compiler/Options.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>
#include <span>

namespace tercet {

/// A layout that a kernel wants a weight in.
struct Packing {
  /// Packings with the same description give the same bytes.
  std::string description;
  uint64_t bytes = 0;
  /// `packed` starts as zeros.
  std::function<void(std::span<const char> plain, std::span<char> packed)> pack;
};

struct CompiledKernels {
  /// As in `artifact::Executable`.
  std::vector<std::string> features;
  std::string code;
  std::vector<std::string> paths;
  /// For each kernel, by the position of an argument marked `kWeightAttr`.
  std::vector<std::map<unsigned, Packing>> packings;
};

/// The compiler's side of a target.
class Backend {
public:
  virtual ~Backend() = default;

  virtual llvm::StringRef getName() const = 0;
  virtual void registerDialects(mlir::DialectRegistry &registry) const = 0;
  /// For `tercet-opt`.
  virtual void registerPasses() const {}

  /// Compiles `kernels` (ir/Kernel.h), whose positions are their ordinals, and
  /// leaves them as they are.
  virtual mlir::FailureOr<CompiledKernels>
  compile(mlir::MLIRContext &context,
          llvm::ArrayRef<mlir::func::FuncOp> kernels,
          const CompileOptions &options) const = 0;
};

} // namespace tercet

#endif // TERCET_COMPILER_BACKEND_H
