#ifndef TERCET_COMPILER_DEVICES_AFFINITY_H
#define TERCET_COMPILER_DEVICES_AFFINITY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace tercet {

/// Gives a logical device to everything that makes a tensor or needs one.
///
/// What is pinned stays. An op then goes to the tensor that it updates or its
/// largest operand, or else to its first user, or else to device 0. What a loop
/// carries lives where its first pinned reader is. Weights and empty tensors
/// have no device, as each user gets its own. Nor has a sharded argument or
/// result: each of its shards has one.
class Affinity {
public:
  static constexpr int64_t kUnknown = -1;

  /// Values that are made on one device, from operands that have to be there.
  struct Site {
    int64_t device = kUnknown;
    /// Unless this is an argument, a result, or a value of control flow.
    mlir::Operation *op = nullptr;
    llvm::SmallVector<mlir::OpOperand *> uses;
    /// Whether operands that have no device yet come here.
    bool attracts = true;
    /// Rises in program order.
    size_t position = 0;
  };

  /// Reports a conflict and fails.
  mlir::LogicalResult run(mlir::func::FuncOp entry);

  const std::deque<Site> &getSites() const { return sites; }
  int64_t getHome(mlir::Value tensor) const;
  int64_t getResultDevice(unsigned position) const {
    return results[position]->device;
  }

private:
  Site &addSite(std::optional<int64_t> device);
  mlir::LogicalResult addArguments(mlir::func::FuncOp entry);
  void addBlock(mlir::Block &block);
  void addControlFlow(mlir::Operation *op);
  void addOp(mlir::Operation *op);

  int64_t followOperands(const Site &site) const;

  std::deque<Site> sites;
  llvm::DenseMap<mlir::Value, Site *> homes;
  llvm::SmallVector<Site *> results;
};

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_AFFINITY_H
