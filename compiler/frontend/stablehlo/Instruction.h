// One StableHLO op, and its attributes.

#ifndef TERCET_COMPILER_FRONTEND_STABLEHLO_INSTRUCTION_H
#define TERCET_COMPILER_FRONTEND_STABLEHLO_INSTRUCTION_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend::stablehlo {

using Integers = llvm::SmallVector<int64_t>;

/// Where JAX puts the parameters of a custom call.
constexpr llvm::StringLiteral kConfigAttr = "mhlo.backend_config";

/// The dialect is not linked in, so nothing has verified its ops. A reader
/// reports the first fault, and from then on gives harmless values: a lowering
/// reads all that it needs, and then asks whether the op `isSound`.
class OpReader {
public:
  explicit OpReader(mlir::Operation *op) : op(op) {}

  /// Unless `holds`, reports that the op needs `what`. Gives `isSound`.
  bool expect(bool holds, const llvm::Twine &what);
  bool isSound() const { return !hasFault; }

  /// Null if it is absent. A custom call may have it in its configuration.
  mlir::Attribute find(llvm::StringRef name) const;
  /// A string, or the last word of an enumeration. Empty if it is absent.
  llvm::StringRef getText(llvm::StringRef name) const;
  bool getFlag(llvm::StringRef name) const;
  /// A name may also be "attribute.field", for a struct's field. A number, or a
  /// matrix, is a list too.
  Integers getList(llvm::StringRef name);
  /// Exactly `count`, from `least` on. Absent ones are `fallback`.
  Integers getIntegers(llvm::StringRef name, size_t count, int64_t fallback = 0,
                       int64_t least = 0);
  int64_t getInteger(llvm::StringRef name, int64_t fallback = 0,
                     int64_t least = 0) {
    return getIntegers(name, 1, fallback, least)[0];
  }
  /// Distinct, and below `rank`.
  Loops getDimensions(llvm::StringRef name, unsigned rank);
  Loops toDimensions(llvm::ArrayRef<int64_t> list, unsigned rank,
                     const llvm::Twine &what);
  unsigned getDimension(llvm::StringRef name, unsigned rank);

  mlir::Operation *op;

protected:
  bool hasFault = false;
};

class Importer;

/// An op as a lowering sees it. Its operands and results are ranked tensors,
/// and as many as its entry in the table says. What it gives is checked
/// afterwards.
struct Instruction : OpReader {
  const Tensor &operator[](unsigned index) const { return operands[index]; }
  mlir::RankedTensorType getResultType(unsigned index = 0) const {
    return llvm::cast<mlir::RankedTensorType>(op->getResult(index).getType());
  }
  /// The declared one, which must be static.
  Exprs getResultShape();
  /// The `count` elements of an operand of integers.
  Exprs readIntegers(unsigned operand, size_t count);
  /// Likewise, where none may be negative.
  Exprs readSizes(unsigned operand, size_t count);
  /// As `expect`, but checked at run time if need be.
  bool require(const Expr &condition, llvm::StringRef message,
               llvm::ArrayRef<Expr> values = {});
  bool requireShape(const Tensor &tensor, llvm::ArrayRef<Expr> shape,
                    const llvm::Twine &what);
  mlir::LogicalResult yield(const mlir::FailureOr<Tensor> &result);

  Builder &builder;
  Importer &importer;
  Tensors operands, results;
};

/// The dimensions below `rank` that are in neither list, in order.
Loops listOthers(unsigned rank, llvm::ArrayRef<unsigned> some,
                 llvm::ArrayRef<unsigned> more = {});

inline Exprs toExprs(llvm::ArrayRef<int64_t> integers) {
  return {integers.begin(), integers.end()};
}

inline bool isIndexType(mlir::Type type) {
  return type.isInteger() && !type.isInteger(1);
}

} // namespace tercet::frontend::stablehlo

#endif // TERCET_COMPILER_FRONTEND_STABLEHLO_INSTRUCTION_H
