#ifndef TERCET_COMPILER_KERNELSET_H
#define TERCET_COMPILER_KERNELSET_H

#include "compiler/Jobs.h"

namespace tercet {

/// A program's kernels on their way to one executable: emit them, run their
/// jobs, and link them.
class KernelSet {
public:
  explicit KernelSet(std::unique_ptr<CodeGenerator> generator)
      : generator(std::move(generator)) {}

  /// Chooses and emits `kernels`, whose positions are their ordinals, on the
  /// context's threads. They are not needed afterwards.
  mlir::LogicalResult emit(mlir::MLIRContext &context, llvm::StringRef target,
                           llvm::ArrayRef<mlir::func::FuncOp> kernels);
  /// For each kernel.
  std::vector<Packings> getPackings() const;
  /// For each kernel, if the options have a use for them (Tuning.h).
  llvm::ArrayRef<std::string> getTuningKeys() const { return keys; }
  /// Whether the two would give the same code.
  bool isSameAs(const KernelSet &other) const;
  void addJobs(std::vector<Job> &jobs);
  /// The result has no constants yet.
  mlir::FailureOr<artifact::Executable> link() const;

private:
  std::unique_ptr<CodeGenerator> generator;
  /// What every key starts with.
  std::string prefix;
  /// These four are by ordinal.
  std::vector<std::string> keys;
  std::vector<std::string> configurations;
  std::vector<EmittedKernel> emitted;
  std::vector<CompiledKernel> compiled;
  std::vector<Objects> routines;
};

} // namespace tercet

#endif // TERCET_COMPILER_KERNELSET_H
