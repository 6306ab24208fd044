#ifndef TERCET_COMPILER_CODEGEN_GPU_GENERATOR_H
#define TERCET_COMPILER_CODEGEN_GPU_GENERATOR_H

#include "compiler/Backend.h"
#include "compiler/codegen/gpu/Choose.h"

namespace tercet::gpu {

/// What the code generators of all GPUs share. A kernel's code is a launcher,
/// which runs on the host, and the entries that it launches.
class Generator : public CodeGenerator, protected TensorCores {
public:
  /// `target` is as in `--target`. The driver looks for kernel N's launcher
  /// under `launcherPrefix` and N.
  Generator(mlir::MLIRContext &context, const CompileOptions &options,
            llvm::StringRef target, llvm::StringRef launcherPrefix);

  Configuration choose(mlir::func::FuncOp kernel) const final;
  mlir::FailureOr<EmittedKernel> emit(mlir::func::FuncOp kernel,
                                      const Configuration &configuration,
                                      llvm::StringRef symbol) const final;
  mlir::FailureOr<artifact::Executable>
  link(llvm::ArrayRef<CompiledKernel> kernels,
       llvm::ArrayRef<Objects> routines) const final;

protected:
  virtual std::unique_ptr<Launcher>
  createLauncher(HostFunction &host, mlir::func::FuncOp kernel) const = 0;
  /// For the entries that `launcher` has put in `library`.
  virtual Compilation prepareEntries(Launcher &launcher,
                                     mlir::ModuleOp library) const = 0;
  /// Gives the features and the code, from a shared object of all the launchers
  /// and each kernel's compiled entries.
  virtual artifact::Executable
  pack(llvm::StringRef launchers,
       llvm::ArrayRef<llvm::ArrayRef<std::string>> entries) const = 0;

  mlir::Location nowhere;

private:
  mlir::FailureOr<std::string> compileLauncher(mlir::ModuleOp module) const;

  std::string target;
  std::string launcherPrefix;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_GENERATOR_H
