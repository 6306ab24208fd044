#include "compiler/frontend/onnx/BranchSearch.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

using Import = function_ref<Imported(Branches &)>;

/// A wrong rank is soon refused, so only the latest choices are suspected. That
/// also keeps the error for a broken model quick.
constexpr size_t kMostSuspects = 16;

struct Attempt {
  bool isPerfect() const {
    return imported.module && !branches.hasDeadBranch &&
           imported.unexpectedRanks == 0;
  }
  /// Greater is better.
  auto getScore() const {
    return std::tuple(static_cast<bool>(imported.module),
                      branches.lowered.size(), -imported.unexpectedRanks);
  }

  Branches branches;
  Imported imported;
  std::vector<Diagnostic> diagnostics;
};

Attempt attempt(MLIRContext &context, Import import,
                DenseSet<Location> keepElse) {
  Attempt result{.branches = {.keepElse = std::move(keepElse)}};
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    result.diagnostics.push_back(std::move(diagnostic));
  });
  result.imported = import(result.branches);
  return result;
}

/// Reverses each suspect alone, latest first, and then with all that follow it,
/// since Ifs whose results meet must change together.
std::optional<Attempt> improve(MLIRContext &context, Import import,
                               const Attempt &best) {
  ArrayRef<Location> suspects =
      best.branches.undecided.getArrayRef().take_back(kMostSuspects);
  SmallVector<ArrayRef<Location>> changes;
  for (const Location &suspect : llvm::reverse(suspects))
    changes.emplace_back(suspect);
  for (size_t count = 2; count <= suspects.size(); ++count)
    changes.push_back(suspects.take_back(count));

  for (ArrayRef<Location> change : changes) {
    DenseSet<Location> keepElse = best.branches.keepElse;
    for (Location each : change)
      if (!keepElse.erase(each))
        keepElse.insert(each);
    Attempt next = attempt(context, import, std::move(keepElse));
    if (next.getScore() > best.getScore())
      return next;
  }
  return std::nullopt;
}

} // namespace

OwningOpRef<ModuleOp> searchBranches(MLIRContext &context, Import import) {
  Attempt best = attempt(context, import, {});
  while (!best.isPerfect()) {
    std::optional<Attempt> better = improve(context, import, best);
    if (!better)
      break;
    best = std::move(*better);
  }
  for (Diagnostic &diagnostic : best.diagnostics)
    context.getDiagEngine().emit(std::move(diagnostic));
  return std::move(best.imported.module);
}

} // namespace tercet::frontend
