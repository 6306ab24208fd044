// What a GPU's back end chooses for a kernel. The paths, and their settings:
//
//   fma        tile    the side of a block's tile. Of two, a launch takes the
//                      larger if there are enough of those to fill the GPU
//              thin    the side of the product that may have so few lines that
//                      the launch takes the path `thin` instead, or none
//   thin       side    that side
//   attention  splits  whether the keys are split over the device: always,
//                      never, or for-few queries. Otherwise:
//              flash   whether tensor cores take it with no score in memory:
//                      always, never, or for-many queries. Otherwise:
//              scores  stored, by three parts that each have a path;
//                      recomputed, in one launch; or by-size, recomputed over
//                      `limit` of them
//   rows, columns      a block for each row, or for each 32 reductions
//   points, scatter, in-order
//   compound   joins   whether sizes of 1 take one launch. Each of the kernel's
//                      parts has a path
//
// A back end adds paths for its tensor cores.

#ifndef TERCET_COMPILER_CODEGEN_GPU_CHOOSE_H
#define TERCET_COMPILER_CODEGEN_GPU_CHOOSE_H

#include "compiler/codegen/Configuration.h"
#include "compiler/codegen/gpu/Matvec.h"

namespace tercet::gpu {

class TensorCores {
public:
  virtual ~TensorCores() = default;

  virtual llvm::SmallVector<llvm::StringRef> listPaths() const = 0;
  /// Nothing if they do not suit.
  virtual std::optional<Configuration> chooseMatmul(Launcher &launcher,
                                                    Matmul &matmul) const = 0;
  /// Describes what it has built, for people to read.
  virtual std::string emitMatmul(Launcher &launcher, Matmul &matmul,
                                 llvm::StringRef path,
                                 const ConfigurationReader &reader) const = 0;
  /// For one line on side `thin`, with weights laid out as `emitMatmul` has
  /// them. Null if there is no way.
  virtual std::unique_ptr<Matvec>
  createMatvec(Launcher &launcher, const Matmul &matmul, int thin,
               const ConfigurationReader &) const {
    return createThinMatvec(launcher, matmul, thin);
  }

  /// An `i1`: whether `emitAttention` can take the launch's sizes.
  virtual mlir::Value takesAttention(Launcher &launcher,
                                     const Attention &) const {
    return flag(launcher.b, false);
  }
  virtual std::string emitAttention(Launcher &, const Attention &) const {
    return {};
  }
};

/// `launcher` only gives sizes. What is built in it is of no use afterwards.
Configuration choose(Launcher &launcher, const TypedKernel &kernel,
                     const TensorCores &cores);

/// Adds the setting `thin` to `tiles`, or gives the path `thin` if that is sure
/// to be taken.
Configuration unlessThin(const Matmul &matmul, Configuration tiles);

/// Whether tiles of this side could be enough to fill a GPU.
bool mayFillGpu(const Matmul &matmul, int64_t side);

/// The path that is not a contraction's own which suits `fusion` best.
llvm::StringRef chooseGeneralPath(Launcher &launcher, const Fusion &fusion);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_CHOOSE_H
