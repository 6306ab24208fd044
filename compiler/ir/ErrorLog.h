#ifndef TERCET_COMPILER_IR_ERRORLOG_H
#define TERCET_COMPILER_IR_ERRORLOG_H

#include "compiler/ir/Program.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

namespace tercet {

/// While it exists, keeps a context's errors for a user to read.
class ErrorLog {
public:
  explicit ErrorLog(mlir::MLIRContext &context)
      : handler(&context, [this](mlir::Diagnostic &each) { add(each); }) {
    context.printOpOnDiagnostic(false);
  }

  /// A line for each error.
  std::string getText() const {
    return errors.empty()
               ? "a pass of the compiler failed without giving a reason"
               : llvm::join(errors, "\n");
  }

private:
  void add(mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error)
      return;
    mlir::Location loc = diagnostic.getLocation();
    errors.push_back(llvm::isa<mlir::UnknownLoc>(loc)
                         ? diagnostic.str()
                         : describeLocation(loc) + ": " + diagnostic.str());
  }

  llvm::SmallVector<std::string> errors;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace tercet

#endif // TERCET_COMPILER_IR_ERRORLOG_H
