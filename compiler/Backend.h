// The compiler's side of a target. For each kernel (ir/Kernel.h) a back end
// chooses a configuration, emits IR that obeys it, and compiles that IR. The
// three are apart so that a choice can be shown, tested and replaced, and so
// that compiled code can be kept (compiler/ObjectCache.h).

#ifndef TERCET_COMPILER_BACKEND_H
#define TERCET_COMPILER_BACKEND_H

#include "compiler/Options.h"
#include "compiler/codegen/Configuration.h"
#include "compiler/weights/Packing.h"
#include "runtime/artifact/Contents.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tercet {

class Driver;

/// Compiled code, in a form that only its back end knows.
using Objects = std::vector<std::string>;
/// Gives such code. Any thread may call it, once.
using Compilation = std::function<mlir::FailureOr<Objects>()>;

struct EmittedKernel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// What the code does, for people to read.
  std::string path;
  Packings packings;
  /// Uses `module` up.
  Compilation compile;
  /// Functions that it calls and that other kernels may call too. For one
  /// generator, the name decides the code.
  std::map<std::string, Compilation> routines;
};

struct CompiledKernel {
  /// As `emit` was given it.
  std::string symbol;
  Objects objects;
};

/// Generates one executable of an artifact. Several threads use it at once,
/// each on its own kernel, and none changes the kernel.
class CodeGenerator {
public:
  explicit CodeGenerator(CompileOptions options)
      : options(std::move(options)) {}
  virtual ~CodeGenerator() = default;

  /// All that code depends on besides the kernel, its configuration and the
  /// flags of `options`: the device's features, and the versions of outside
  /// tools.
  virtual std::string describe() const = 0;
  /// The part of that which one kernel's code depends on. Variants that agree
  /// in this share the code.
  virtual std::string describeFor(mlir::func::FuncOp /*kernel*/,
                                  llvm::StringRef /*configuration*/) const {
    return describe();
  }

  virtual Configuration choose(mlir::func::FuncOp kernel) const = 0;
  /// What the code exports has `symbol` in its name. Nothing in the code
  /// depends on the kernel's ordinal or on the model's names.
  virtual mlir::FailureOr<EmittedKernel>
  emit(mlir::func::FuncOp kernel, const Configuration &configuration,
       llvm::StringRef symbol) const = 0;
  /// `kernels` are by ordinal. Sets the target, the variant, the features and
  /// the code.
  virtual mlir::FailureOr<artifact::Executable>
  link(llvm::ArrayRef<CompiledKernel> kernels,
       llvm::ArrayRef<Objects> routines) const = 0;

  const CompileOptions options;
};

using CodeGenerators = std::vector<std::unique_ptr<CodeGenerator>>;

class Backend {
public:
  virtual ~Backend() = default;

  virtual llvm::StringRef getName() const = 0;
  virtual void registerDialects(mlir::DialectRegistry &registry) const = 0;
  /// For `tercet-opt`.
  virtual void registerPasses() const {}

  /// One for each variant that the options ask for, the most demanding first.
  /// Loads every dialect that they need.
  virtual mlir::FailureOr<CodeGenerators>
  createGenerators(mlir::MLIRContext &context,
                   const CompileOptions &options) const = 0;

  /// What runs its default variant in the compiler's own process, if anything
  /// can.
  virtual const Driver *getHostDriver() const { return nullptr; }
};

} // namespace tercet

#endif // TERCET_COMPILER_BACKEND_H
