#ifndef TERCET_REFERENCE_INTERPRETER_INTERPRETER_H
#define TERCET_REFERENCE_INTERPRETER_INTERPRETER_H

#include "reference/interpreter/Array.h"
#include "reference/interpreter/Latitude.h"
#include "reference/interpreter/Laziness.h"
#include "reference/interpreter/Refusal.h"

#include "mlir/IR/Operation.h"

#include <deque>
#include <functional>

namespace tercet::reference {

/// Runs an op or a block. It holds the addresses of the values that it uses.
using Step = std::function<void()>;

/// The state of one evaluation. Ops are first decoded into steps, so that
/// running one looks nothing up.
class Interpreter {
public:
  explicit Interpreter(Latitude::Policy policy) : latitude(policy) {}

  /// These addresses never change.
  Scalar &getScalar(mlir::Value value) { return getSlot(value).scalar; }
  Array &getArray(mlir::Value value) { return getSlot(value).array; }
  std::vector<Scalar *> getScalars(mlir::ValueRange values);
  /// The values of a linalg op's loops, while it runs.
  Shape &getPoint(mlir::Operation *op);

  /// Runs a function's body, and gives what it returns.
  std::vector<Array> call(mlir::Block &body);

  /// Runs all ops of the block but its terminator and `skipped`.
  Step decode(mlir::Block &block,
              llvm::ArrayRef<mlir::Operation *> skipped = {});
  /// Gives each of `to` the value of its operand, all at once.
  Step decodeAssignment(llvm::MutableArrayRef<mlir::OpOperand> from,
                        mlir::ValueRange to);

  /// The operand's array. If nothing else needs it, writing to it copies
  /// nothing.
  Array take(mlir::OpOperand &operand);
  /// Refuses a shape that differs from the type's.
  void define(mlir::Value result, Array array);

  /// Whether the tensors of a block are computed lazily. Those of a loop never
  /// are, since each turn overwrites the values that they would read.
  bool isLazy(mlir::Block *block) const;
  /// Defines `result` by its element at each index, now or lazily.
  void defineElements(mlir::Value result, Sizes shape,
                      std::function<Scalar(Shape)> compute);

  /// An integer on which a size or the flow of control depends.
  Int decide(const Scalar &value);
  int64_t getSize(mlir::OpFoldResult size);
  Sizes getSizes(llvm::ArrayRef<mlir::OpFoldResult> sizes);

  /// The result of a check that fails the call only if the result is needed.
  Scalar failIfNeeded(mlir::Operation *op, const std::string &message);
  /// Fails the call if the value needs such a result.
  void need(const Scalar &value) const;

  Latitude latitude;
  /// Set for a lazy evaluation. The interpreter must then outlive its arrays.
  std::optional<Laziness> laziness;
  /// If set, it runs any op for which it gives a step.
  std::function<Step(mlir::Operation *)> decodeFirst;
  /// If set, it may replace each tensor that an op computes.
  std::function<void(mlir::Value, Array &)> onDefinition;
  /// Unless it is 0, a device may cut the factors of an f32 sum of products
  /// down to this many significant bits.
  int factorBits = 0;
  /// As in `CompileOptions`.
  bool allowsFp8Sums = false, allowsFlashRounding = false;
  /// Whether a device may fail the call although the reference has not.
  bool mayFail = false;
  /// Whether a device may decide something otherwise. No bound then holds.
  bool mayDiverge = false;

private:
  struct Slot {
    Scalar scalar;
    Array array;
    Shape point;
  };

  Slot &getSlot(const void *key);
  Slot &getSlot(mlir::Value value) {
    return getSlot(value.getAsOpaquePointer());
  }
  Step decode(mlir::Operation *op);

  std::deque<Slot> slots;
  llvm::DenseMap<const void *, Slot *> slotsByKey;
  /// Operands after which nothing needs the array.
  llvm::DenseSet<mlir::OpOperand *> lastUses;
  std::string firstFailure;
  /// Of `call`. Deferred elements may still need its parts.
  Step program;
};

/// Of a scalar, or of a tensor's elements.
ScalarType getScalarType(mlir::Value value);

/// Whether the op runs for each element of a tensor. Products of `index` values
/// wrap there, and are checked elsewhere.
bool isPerElement(mlir::Operation *op);

// One for each family of ops. Each gives no step for an op that is not its own.
Step decodeAffineOp(Interpreter &in, mlir::Operation *op);
Step decodeCheck(Interpreter &in, mlir::Operation *op);
Step decodeConstant(Interpreter &in, mlir::Operation *op);
Step decodeControlFlow(Interpreter &in, mlir::Operation *op);
Step decodeLinalgOp(Interpreter &in, mlir::Operation *op);
Step decodeScalarOp(Interpreter &in, mlir::Operation *op);
Step decodeScatter(Interpreter &in, mlir::Operation *op);
Step decodeDeviceOp(Interpreter &in, mlir::Operation *op);
Step decodeTensorOp(Interpreter &in, mlir::Operation *op);

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_INTERPRETER_H
