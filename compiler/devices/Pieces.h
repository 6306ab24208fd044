#ifndef TERCET_COMPILER_DEVICES_PIECES_H
#define TERCET_COMPILER_DEVICES_PIECES_H

#include "compiler/devices/Box.h"
#include "compiler/ir/Pinned.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <functional>

namespace tercet {

/// A tensor that exists only as pieces on several devices.
struct Layout {
  /// Pieces with the same box are terms, to be combined in their order.
  struct Piece {
    Box box;
    mlir::Value value;
    int64_t device;
  };

  llvm::SmallVector<Piece, 0> pieces;
  /// Builds the arithmetic on two scalars. Null if there are no terms.
  std::function<mlir::Value(Builder &, mlir::Value, mlir::Value)> combine;
  /// Along dimensions. It has no axes if there are terms.
  Cuts cuts;
};

/// Gives any part of any tensor for use on any device. Every collective is a
/// pattern of such requests: the whole of a tensor in pieces is an all-gather,
/// the whole of one in terms an all-reduce, a part of that a reduce-scatter,
/// and a part that reaches into a neighbour's a halo exchange. Where all
/// of a tensor's devices ask for equal parts, one `tercet.collective` serves
/// them. Any other request is met by slices, transfers and sums.
class Pieces {
public:
  /// While this exists, each of those devices is taken to make the requests
  /// that one does, for its own part.
  class Askers {
  public:
    Askers(Pieces &pieces, llvm::ArrayRef<int64_t> devices) : pieces(pieces) {
      pieces.askers = devices;
    }
    ~Askers() { pieces.askers = {}; }

  private:
    Pieces &pieces;
  };

  Pieces(Builder &b, bool usesCollectives)
      : b(b), usesCollectives(usesCollectives) {}

  void define(mlir::Value tensor, Layout layout);
  const Layout *find(mlir::Value tensor) const;
  /// Whether some device has the whole of it already.
  bool isGathered(mlir::Value tensor) const;

  /// Lets any part of the op's result be computed where it is needed. Only for
  /// ops that cost about as much as a copy, or that work on weights alone.
  /// False if it ends a chain of such ops that is too long.
  bool defer(mlir::linalg::GenericOp op);
  /// Whether its own op can no longer give it, as that has operands in pieces.
  bool isDispersed(mlir::Value tensor) const;

  /// Of the box's type, built at the builder. It may still be on another
  /// device, since transfers come later.
  mlir::Value fetch(mlir::Value tensor, const Box &box, int64_t device);
  /// Of the tensor's type. With no device given, where its first piece is.
  mlir::Value fetchWhole(mlir::Value tensor, std::optional<int64_t> device);

  Builder &b;

private:
  struct Deferred {
    int depth = 1;
    /// That of a piece which it is computed from, if there is any.
    std::optional<int64_t> home;
  };
  struct Fetched {
    Box box;
    int64_t device;
    mlir::Block *block;
    mlir::Value value;
  };

  std::optional<int64_t> findHome(mlir::Value tensor) const;
  bool isInScope(const Fetched &earlier) const;
  mlir::Value build(mlir::Value tensor, const Box &box, int64_t device);
  mlir::Value assemble(mlir::Value tensor, const Layout &layout, const Box &box,
                       int64_t device);
  /// Null unless a collective can give it. CollectivePieces.cpp has this.
  mlir::Value collect(mlir::Value tensor, const Layout &layout, const Box &box,
                      int64_t device);
  mlir::Value slice(mlir::Value tensor, const Box &held, const Box &wanted);

  bool usesCollectives;
  llvm::ArrayRef<int64_t> askers;
  llvm::DenseMap<mlir::Value, std::unique_ptr<Layout>> layouts;
  llvm::DenseMap<mlir::Value, Deferred> deferred;
  llvm::DenseMap<mlir::Value, std::vector<Fetched>> fetched;
};

mlir::Value createEmpty(Builder &b, const Box &box, mlir::Value like);

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_PIECES_H
