// How a program says where its ops run.

#ifndef TERCET_COMPILER_IR_PLACEMENT_H
#define TERCET_COMPILER_IR_PLACEMENT_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <optional>

namespace tercet {

/// On an op, or on an argument or a result of the entry: its logical device.
inline constexpr llvm::StringLiteral kDeviceAttr = "tercet.device";

/// On an op of an MLIR model: how many parts each of its loops is cut into.
/// On an argument or a result of the entry, likewise for its dimensions.
inline constexpr llvm::StringLiteral kShardAttr = "tercet.shard";

/// On an argument: the position of the result that it is donated to.
inline constexpr llvm::StringLiteral kDonatedAttr = "tercet.donated_to";

/// A pin for an op that shrinks its operand, and so should run wherever that
/// is, and never draw it to where the result is needed.
inline constexpr int64_t kBesideOperand = -1;

/// A pin is kept in the location, which the ops that replace this one inherit.
std::optional<int64_t> getPin(mlir::Location location);
mlir::Location withPin(mlir::Location location, int64_t device);
/// Also sets `kDeviceAttr`, so that the op is not merged with its like on
/// another device.
void pin(mlir::Operation *op, int64_t device);

/// Whether it computes nothing, as a constant, a view or a copy does.
bool mayVanish(mlir::Operation *op);

/// Pins an op that a user has placed, and those inside it that have no pin. If
/// it may vanish, a transfer follows it.
void pinAsAnnotated(mlir::Operation *op, int64_t device);

/// How a linalg op or a scatter is cut into pieces, and where those run.
struct ShardGrid {
  struct Axis {
    /// A loop, or a dimension of a scatter's destination. A symbol stands for a
    /// dimension of the tensor that a gather reads, and a constant for a loop
    /// that is gone.
    mlir::AffineExpr along;
    int64_t parts;
  };

  static std::optional<ShardGrid> get(mlir::Operation *op);
  void attach(mlir::Operation *op) const;
  static void remove(mlir::Operation *op);
  /// Keeps the op's grid true, if it has one, when each loop becomes another.
  static void renumber(mlir::Operation *op,
                       llvm::ArrayRef<mlir::AffineExpr> loops);

  llvm::SmallVector<Axis> axes;
  /// In row-major order of the axes.
  llvm::SmallVector<int64_t> devices;
};

/// How an argument, a result or a carried value is cut into shards, and where
/// those are.
struct Sharding {
  /// From the attributes of an argument or a result, which may be null.
  static std::optional<Sharding> get(mlir::DictionaryAttr attributes);
  /// Gives those attributes with this in them.
  mlir::DictionaryAttr addTo(mlir::MLIRContext *context,
                             mlir::DictionaryAttr attributes) const;

  bool operator==(const Sharding &) const = default;

  /// For each dimension.
  llvm::SmallVector<int64_t> parts;
  /// In row-major order.
  llvm::SmallVector<int64_t> devices;
  /// What each dimension's shards start at a multiple of. Only a carried value
  /// has any but 1.
  llvm::SmallVector<int64_t> granules =
      llvm::SmallVector<int64_t>(parts.size(), 1);
};

/// Upstream's `generalizeNamedOp`, keeping the op's placement. Null if it
/// fails.
mlir::linalg::GenericOp generalize(mlir::RewriterBase &rewriter,
                                   mlir::linalg::LinalgOp op);

/// Whether the entry or any of its ops says where it is to be.
bool hasPlacements(mlir::Operation *entry);

} // namespace tercet

#endif // TERCET_COMPILER_IR_PLACEMENT_H
