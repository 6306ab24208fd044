#include "compiler/frontend/mlir/Entry.h"

#include "compiler/frontend/Limits.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/SymbolTable.h"

using namespace mlir;

namespace tercet {
namespace {

FailureOr<func::FuncOp> pickEntry(ModuleOp module) {
  if (auto main = module.lookupSymbol<func::FuncOp>(kEntryName))
    return main;
  SmallVector<func::FuncOp> candidates;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      candidates.push_back(function);
  if (candidates.size() == 1)
    return candidates.front();
  InFlightDiagnostic error = emitError(UnknownLoc::get(module.getContext()));
  if (candidates.empty())
    return error << "the module has no public function; add one named @main";
  error << "the module has several public functions (";
  llvm::interleaveComma(candidates, error, [&](func::FuncOp function) {
    error << "@" << function.getName();
  });
  return error << "); name one @main, or make the others private";
}

/// Inlines top down, so that each op is cloned once. Upstream's inliner bounds
/// neither depth nor growth, and leaves recursion in place without a word.
class Inliner {
public:
  explicit Inliner(ModuleOp module) : symbols(module) {}

  LogicalResult inlineInto(func::FuncOp entry) {
    if (failed(checkBody(entry, entry.getLoc())))
      return failure();
    active.push_back(entry);
    return visit(entry, 0);
  }

private:
  static LogicalResult checkBody(func::FuncOp function, Location use) {
    if (function.isExternal())
      return emitError(use) << "@" << function.getName() << " has no body";
    if (!function.getBody().hasOneBlock() ||
        !isa<func::ReturnOp>(function.front().back()))
      return emitError(function.getLoc())
             << "@" << function.getName()
             << " branches between blocks; use the scf dialect instead";
    return success();
  }

  LogicalResult visit(Operation *op, int depth) {
    if (depth > kMaxNesting)
      return emitError(op->getLoc())
             << "regions and calls nest past the limit of " << kMaxNesting;
    if (++visited > kMaxInlinedOps)
      return emitError(op->getLoc())
             << "inlining takes the program past the limit of "
             << kMaxInlinedOps << " ops";
    if (auto call = dyn_cast<func::CallOp>(op))
      return inlineCall(call, depth);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Operation &nested : llvm::make_early_inc_range(block))
          if (failed(visit(&nested, depth + 1)))
            return failure();
    return success();
  }

  LogicalResult inlineCall(func::CallOp call, int depth) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee)
      return emitError(call.getLoc())
             << "@" << call.getCallee() << " is not a function of the module";
    if (failed(checkBody(callee, call.getLoc())))
      return failure();
    if (llvm::is_contained(active, callee))
      return emitError(call.getLoc())
             << "@" << callee.getName()
             << " is recursive; use scf.for or scf.while instead";

    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    SmallVector<Operation *> clones;
    for (Operation &op : callee.front().without_terminator())
      clones.push_back(builder.clone(op, mapping));
    Attribute device = (call->hasAttr(kDeviceAttr) ? call.getOperation()
                                                   : callee.getOperation())
                           ->getAttr(kDeviceAttr);
    for (Operation *clone : clones)
      if (device && !clone->hasAttr(kDeviceAttr) &&
          !clone->hasAttr(kShardAttr) && !isa<TransferOp>(clone) &&
          !mayVanish(clone))
        clone->setAttr(kDeviceAttr, device);
    for (auto [result, returned] :
         llvm::zip(call.getResults(), callee.front().back().getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();

    active.push_back(callee);
    for (Operation *clone : clones)
      if (failed(visit(clone, depth + 1)))
        return failure();
    active.pop_back();
    return success();
  }

  SymbolTable symbols;
  SmallVector<func::FuncOp> active;
  int64_t visited = 0;
};

} // namespace

FailureOr<func::FuncOp> isolateEntry(ModuleOp module) {
  FailureOr<func::FuncOp> entry = pickEntry(module);
  if (failed(entry) || failed(Inliner(module).inlineInto(*entry)))
    return failure();
  for (Operation &op : llvm::make_early_inc_range(*module.getBody())) {
    if (&op == *entry)
      continue;
    op.dropAllUses();
    op.erase();
  }
  module->setAttrs(ArrayRef<NamedAttribute>());
  entry->setName(kEntryName);
  entry->setPublic();
  return entry;
}

} // namespace tercet
