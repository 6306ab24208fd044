#ifndef TERCET_COMPILER_CODEGEN_KERNELSCOPE_H
#define TERCET_COMPILER_CODEGEN_KERNELSCOPE_H

#include "compiler/codegen/Lanes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tercet {

/// What the values of a kernel (ir/Kernel.h) are in the code that is being
/// built for it, and the evaluation of its ops' bodies there.
class KernelScope {
public:
  using Arguments = llvm::DenseMap<mlir::Value, Lanes>;

  /// `buffers` and `words` are as KernelInterface.h orders them. Tensors that
  /// pass between the kernel's ops get sizes but no memref.
  KernelScope(Builder &b, mlir::func::FuncOp kernel, mlir::ValueRange buffers,
              mlir::ValueRange words);

  TensorView &getView(mlir::Value tensor) { return views.find(tensor)->second; }
  llvm::SmallVector<Index> getLoopSizes(mlir::linalg::GenericOp op);

  /// From here on, every read of `tensor` gives `element`.
  void keepInRegister(mlir::Value tensor, mlir::Value element) {
    scalars[tensor] = element;
  }

  /// From here on, an operand that is `tensor` gives what `derivation` builds
  /// from its indices, in one lane.
  using Derivation = std::function<Lanes(llvm::ArrayRef<Lanes>)>;
  void derive(mlir::Value tensor, Derivation derivation) {
    derivations[tensor] = std::move(derivation);
  }

  /// Runs `build`, and then forgets the registers and derivations that it gave.
  /// That is for code whose values are out of reach afterwards.
  void isolate(llvm::function_ref<void()> build);

  /// From here on, an operand that is the result of `op` is computed for each
  /// read (`canComputeWhereRead`).
  void computeWhereRead(mlir::linalg::GenericOp op) {
    producers[op.getResult(0)] = op;
  }
  /// Null unless that was asked for `tensor`.
  mlir::linalg::GenericOp getProducer(mlir::Value tensor) const {
    return producers.lookup(tensor);
  }

  /// The element of an operand or initial value at `point` of its op's loops.
  Lanes read(const LaneBuilder &lanes, mlir::OpOperand &operand,
             llvm::ArrayRef<Lanes> point);
  void write(const LaneBuilder &lanes, mlir::OpResult result,
             llvm::ArrayRef<Lanes> point, Lanes element);

  /// What the body of `op` yields at `point`. Its arguments are read, unless
  /// `given` has them.
  llvm::SmallVector<Lanes> evaluate(const LaneBuilder &lanes,
                                    mlir::linalg::GenericOp op,
                                    llvm::ArrayRef<Lanes> point,
                                    Arguments given = Arguments());

  /// One value of a body without regions, at `point`. What `known` lacks is
  /// read or computed, and added to it.
  Lanes evaluate(const LaneBuilder &lanes, mlir::Value value,
                 llvm::ArrayRef<Lanes> point, Arguments &known);

  /// Likewise for a block that asks for no loop's index.
  llvm::SmallVector<Lanes> evaluate(const LaneBuilder &lanes, mlir::Block &body,
                                    llvm::ArrayRef<Lanes> arguments);

  /// Whether `evaluate` works with more than one lane.
  static bool isVectorizable(mlir::linalg::GenericOp op);

  Builder &b;

private:
  class Evaluation;

  void place(mlir::Operation *op);
  Index getIndex(mlir::OpFoldResult value);

  llvm::DenseMap<mlir::Value, TensorView> views;
  llvm::DenseMap<mlir::Value, mlir::Value> scalars;
  llvm::DenseMap<mlir::Value, Derivation> derivations;
  llvm::DenseMap<mlir::Value, mlir::linalg::GenericOp> producers;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_KERNELSCOPE_H
