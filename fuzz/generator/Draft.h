#ifndef TERCET_FUZZ_GENERATOR_DRAFT_H
#define TERCET_FUZZ_GENERATOR_DRAFT_H

#include "compiler/ir/Index.h"
#include "fuzz/generator/Choices.h"
#include "fuzz/generator/Elements.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <set>

namespace tercet::fuzz {

/// A program is made for this many calls at once, so that each step can be
/// valid at all of their shapes.
inline constexpr size_t kCalls = 5;
/// The input chooses the sizes of these first calls. Those of the others lie
/// between them, and a program with no dynamic size has no others.
inline constexpr size_t kChosenCalls = 3;

struct Limits {
  /// Of one tensor.
  int64_t elements;
  /// Of one contraction.
  int64_t products;
  /// Of a layer's sums.
  int64_t depth;
  int64_t imageSide;
};
/// Enough for threads, and few enough for the reference.
inline constexpr Limits kLarge = {1 << 16, 1 << 21, 2048, 17};
/// For the tier that interprets each call three times.
inline constexpr Limits kSmall = {1 << 9, 1 << 11, 32, 4};

struct Dim {
  static Dim fix(int64_t size) {
    Dim dim{};
    dim.sizes.fill(size);
    return dim;
  }

  bool operator==(const Dim &) const = default;
  bool isStatic() const { return symbol == 0; }
  int64_t getLeast() const { return std::ranges::min(sizes); }
  int64_t getMost() const { return std::ranges::max(sizes); }

  int symbol = 0;
  /// In each call.
  std::array<int64_t, kCalls> sizes;
};
using Dims = llvm::SmallVector<Dim>;

/// The most elements in any call, taking an empty dimension for 1.
int64_t countElements(llvm::ArrayRef<Dim> dims);

/// A tensor of the program.
struct Node {
  mlir::Type getElement() const { return getElementTypeOrSelf(value); }
  int64_t getRank() const { return std::ssize(dims); }

  mlir::Value value;
  Dims dims;
};

/// Gives the encoding of element `position` of a tensor in one call, or in all
/// of them if `call` is `kCalls`.
using Filler = std::function<uint64_t(Random &, size_t call, int64_t position)>;

struct Argument {
  Node node;
  Filler filler;
  /// Any value of its type is valid.
  bool isFree = false;
};

/// An operand of a generic, and its index in each dimension.
struct Operand {
  Node node;
  llvm::SmallVector<mlir::AffineExpr> indices;
};

/// The program that is being made.
class Draft {
public:
  Draft(mlir::func::FuncOp function, Choices &choose, Mode mode, Limits limits,
        uint64_t seed);

  /// Records something that was reached, as `KIND:NAME`.
  void note(llvm::StringRef kind, const llvm::Twine &name);

  mlir::Type chooseType();
  /// No larger than `limit`, or than 1.
  Dim chooseDim(int64_t limit, bool mayBeDynamic = true);
  Dims chooseDims(int64_t rank);
  /// A dimension whose size in each call `compute` gives.
  Dim derive(bool isStatic, llvm::function_ref<int64_t(size_t call)> compute);
  llvm::SmallVector<unsigned> chooseOrder(int64_t count);

  Node addConstant(mlir::Type element, const Dims &dims, Filler filler = {});
  Node addInput(mlir::Type element, const Dims &dims, Filler filler = {});
  /// A new input or, if the dimensions allow, perhaps a constant.
  Node addLeaf(mlir::Type element, const Dims &dims, Filler filler = {});
  /// A tensor of the program, or else a new one of rank `least` or more.
  Node pick(int64_t least = 0);
  /// Likewise, of this type and shape.
  Node obtain(mlir::Type element, const Dims &dims);

  mlir::RankedTensorType getType(mlir::Type element, llvm::ArrayRef<Dim> dims);
  Index getSize(const Node &node, int64_t dimension);
  /// The size of a dimension that some tensor in scope has.
  Index getSize(const Dim &dim);
  Node createEmpty(mlir::Type element, const Dims &dims);
  Node createFill(mlir::TypedAttr value, const Dims &dims);

  /// The loops of a generic, in order.
  llvm::SmallVector<mlir::AffineExpr> getLoops(int64_t count);
  /// A generic. Loops that do not index `result` reduce.
  Node compute(llvm::ArrayRef<Operand> inputs, const Operand &result,
               int64_t loops,
               llvm::function_ref<mlir::Value(mlir::ValueRange)> body);
  /// An elementwise one, over `dims`.
  Node map(llvm::ArrayRef<Operand> inputs, mlir::Type element, const Dims &dims,
           llvm::function_ref<mlir::Value(mlir::ValueRange)> body);
  Operand whole(const Node &node) { return {node, getLoops(node.getRank())}; }

  /// Builds a region's contents; what is made there is forgotten after.
  void nest(llvm::function_ref<void()> body);

  Builder b;
  Choices &choose;
  const Mode mode;
  const Limits limits;
  /// What later steps may use.
  std::vector<Node> nodes;
  std::vector<Argument> arguments;
  std::set<std::string> features;
  /// The sizes of dimensions that were computed.
  std::vector<std::pair<Dim, mlir::Value>> sizes;
  int depth = 0;
  /// Whether an index may be out of range. It goes unchecked if the compiler
  /// finds its element needless, as in `x ^ x`, which the reference cannot
  /// tell. So later steps keep to ops that need both operands.
  bool mayFail = false;
  /// The logical devices that annotations may name.
  int64_t devices = 1;
  /// The CPU has a matrix unit, which only contractions test.
  bool hasMatrixUnit = false;

private:
  Filler fillFreely(mlir::Type element) const;

  mlir::func::FuncOp function;
  Random random;
  int symbols = 0;
};

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_GENERATOR_DRAFT_H
