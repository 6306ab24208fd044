#ifndef TERCET_COMPILER_CODEGEN_GPU_TEAM_H
#define TERCET_COMPILER_CODEGEN_GPU_TEAM_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

/// The loops from `first` on, with the most contiguous last.
llvm::SmallVector<unsigned> orderLoops(const StageShape &shape, unsigned first);

/// What a team of a whole block takes, from the start of shared memory.
int64_t countTeamBytes(const Launcher &launcher);

/// The threads of a block that work on one point.
class Team {
public:
  enum class Kind : uint8_t {
    Block,
    /// One thread in every `kWarp`.
    Lane,
    Thread
  };
  using Body = llvm::function_ref<Values(const LaneBuilder &, const Point &,
                                         mlir::ValueRange)>;

  /// The block has so many threads.
  Team(Launcher &launcher, Index threads, Kind kind);

  /// From here on it is one of `count` teams that divide each loop among them.
  void joinOthers(Index position, Index count);

  /// Divides `loops` among the members. The last runs in `width` lanes. What
  /// is carried, if anything, is the accumulators of the shape's reduction.
  Values share(const StageShape &shape, const Point &row,
               llvm::ArrayRef<unsigned> loops, int64_t width,
               mlir::ValueRange carried, Body body);

  /// Gives every member what the team's terms at `row` come to.
  Values fold(const StageShape &shape, const Point &row, int64_t width);
  /// Likewise, for one value of each member.
  mlir::Value combineMembers(mlir::Operation *combiner, mlir::Value value);
  /// Combines what all the terms come to with the initial values.
  llvm::SmallVector<Lanes> addStart(const StageShape &shape, const Point &row,
                                    mlir::ValueRange folded);

  void synchronize();
  mlir::Value isFirst() const { return member.equals(0); }

private:
  mlir::Value combine(mlir::Operation *combiner, mlir::Value x, mlir::Value y);
  mlir::Value shuffle(mlir::Value value, int64_t mask);
  mlir::Value combineWarps(mlir::Operation *combiner, mlir::Value value,
                           Index warp);

  Launcher &launcher;
  Builder &b;
  Index threads;
  Kind kind;
  Index member, members;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_TEAM_H
