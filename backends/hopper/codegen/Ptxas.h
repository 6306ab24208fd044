#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_PTXAS_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_PTXAS_H

#include "mlir/IR/Diagnostics.h"

#include <optional>
#include <string>

namespace tercet::hopper {

/// NVIDIA's assembler.
class Ptxas {
public:
  /// Takes `TERCET_PTXAS`, or else the one beside this program, or on the PATH.
  /// Nothing if that does not run, or is older than `kFirstSoundRelease`.
  static std::optional<Ptxas> find();

  /// Gives a cubin. Safe to call from several threads.
  mlir::FailureOr<std::string> assemble(mlir::Location loc,
                                        llvm::StringRef ptx) const;

  /// What it says of its version.
  std::string banner;

private:
  explicit Ptxas(std::string path) : path(std::move(path)) {}
  /// Gives all that it prints.
  llvm::Expected<std::string>
  run(llvm::ArrayRef<llvm::StringRef> arguments) const;

  std::string path;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_PTXAS_H
