#ifndef TERCET_COMPILER_CODEGEN_GPU_MATVEC_H
#define TERCET_COMPILER_CODEGEN_GPU_MATVEC_H

#include "compiler/codegen/gpu/Matmul.h"

namespace tercet::gpu {

/// A matmul with one line on its thin side, and no batch. It is made on the
/// host. The lines of its wide side are cut into strips, which blocks share.
class Matvec {
public:
  struct Shape {
    bool operator==(const Shape &) const = default;

    int64_t threads;
    /// The blocks that a multiprocessor should have.
    int64_t residents;
    int64_t linesPerStrip;
    /// It takes these from the start of shared memory.
    int64_t sharedBytes;
    mlir::Type sum;
  };

  Matvec(Shape shape, Index lines)
      : shape(shape), strips(lines.ceilDiv(shape.linesPerStrip)) {}
  virtual ~Matvec() = default;

  /// For a whole block: makes and stores those results, and ends in a barrier.
  virtual void emit(Index firstStrip, Index endStrip) = 0;

  const Shape shape;
  const Index strips;
};

/// A tile would be mostly padding for this many lines.
inline constexpr int64_t kMostThin = 8;
/// An `i1`. In a grouped contraction, `side` is that of the rows.
mlir::Value isThin(const Matmul &matmul, int side);

/// From weights as they are stored (ThinKernel.h).
std::unique_ptr<Matvec> createThinMatvec(Launcher &launcher,
                                         const Matmul &matmul, int thin);

/// Matvecs of as many threads, in one launch.
class MatvecGrid {
public:
  /// In a chain, all have the same strips, and a block takes the same of each.
  MatvecGrid(Launcher &launcher, llvm::ArrayRef<Matvec *> matvecs,
             bool isChain);

  Grid getGrid() const;
  /// For a body: this block's share.
  void emit() const;

private:
  Launcher &launcher;
  llvm::SmallVector<Matvec *> matvecs;
  bool isChain;
  Index strips, blocks;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_MATVEC_H
