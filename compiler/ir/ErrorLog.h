#ifndef TERCET_COMPILER_IR_ERRORLOG_H
#define TERCET_COMPILER_IR_ERRORLOG_H

#include "compiler/ir/Program.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace tercet {

/// While it exists, keeps a context's errors for a user to read, and tells
/// `warn` of each distinct warning.
class ErrorLog {
public:
  explicit ErrorLog(mlir::MLIRContext &context,
                    std::function<void(std::string_view)> warn = {})
      : warn(std::move(warn)),
        handler(&context, [this](mlir::Diagnostic &each) { add(each); }) {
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
    mlir::Location loc = diagnostic.getLocation();
    std::string text = llvm::isa<mlir::UnknownLoc>(loc)
                           ? diagnostic.str()
                           : describeLocation(loc) + ": " + diagnostic.str();
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      errors.push_back(text);
    else if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Warning &&
             warn && warnings.insert(text).second)
      warn(text);
  }

  std::function<void(std::string_view)> warn;
  llvm::StringSet<> warnings;
  llvm::SmallVector<std::string> errors;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace tercet

#endif // TERCET_COMPILER_IR_ERRORLOG_H
