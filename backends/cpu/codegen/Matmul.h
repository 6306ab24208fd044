#ifndef TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H
#define TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H

#include "backends/cpu/codegen/Target.h"
#include "compiler/Options.h"
#include "compiler/codegen/Configuration.h"
#include "compiler/codegen/TypedKernel.h"

namespace tercet::cpu {

using Factor = Contraction::Factor;

/// A contraction seen as `C[batch, m, n] += A[batch, m, k] * B[batch, k, n]`,
/// where each of batch, m and k stands for several loops. A convolution is the
/// case in which m and k together pick an element of the image.
struct Matmul {
  /// How B is laid out when compiling (WeightLayout.h).
  enum class Layout : uint8_t {
    /// B is a run-time input, so it is not packed in advance.
    AsGiven,
    /// As the microkernel multiplies it.
    Panels,
    /// Still encoded, for decoding a row of a panel at a time.
    Words,
    /// For dot products of small integers.
    Dots,
  };

  /// What multiplies many rows. Few rows always take vectors.
  enum class Unit : uint8_t { Vectors, Amx, Bf16Dots };

  /// With the factor `side` of the contraction as B, which must have a loop of
  /// its own. B is as given, and there are no columns yet.
  static Matmul orient(const Fusion &fusion, int side);
  /// As a configuration of the path `tiles` says (Choose.h).
  static Matmul configure(const Fusion &fusion, const Target &target,
                          const CompileOptions &options,
                          const ConfigurationReader &reader);

  /// The layout that B gets for `target`, if it is packed.
  Layout findLayout(const Target &target) const;
  /// Whether a B that is given can be packed for dots as the kernel runs.
  bool suitsDotsAsGiven(const Target &target) const;
  /// The best unit for the layout and the columns that it has.
  Unit findUnit(const Target &target, const CompileOptions &options) const;
  /// Reads the setting `unit`, where there is a choice.
  void configureUnit(Unit best, const ConfigurationReader &reader);
  /// The values that `columns` can have, from the least.
  llvm::SmallVector<int64_t> listColumns(const Target &target) const;

  /// The longest span of k that divides `limit`, and throughout which the
  /// parameters of `factor` are the same. Only for a B that is laid out, or a
  /// single loop k.
  int64_t getSpan(const Factor &factor, int64_t limit = kMaxSpan) const;
  /// For Dots: the width of the integers that are multiplied.
  int64_t getDotBits() const { return dotForm == "halves" ? 16 : 8; }
  /// For Dots: both factors are bytes as an instruction takes them, those of A
  /// unsigned and those of B signed.
  bool keepsSigns() const;
  /// For Dots: what is otherwise added to each element of B, to make it
  /// unsigned.
  int64_t getBias() const;

  /// The loops that pick one of B's matrices.
  llvm::SmallVector<unsigned> listMatrixLoops() const;

  static constexpr int64_t kMaxSpan = 32;
  /// This many elements of 6 bits fill whole words.
  static constexpr int64_t kSixBitGroup = 16;
  /// Encoded weights are read this many values of k at a time.
  static constexpr int64_t kStep = 8;

  Stage stage;
  Factor a;
  Factor b;
  llvm::SmallVector<unsigned> batch;
  llvm::SmallVector<unsigned> m;
  unsigned n = 0;
  /// In the order in which A is stored.
  llvm::SmallVector<unsigned> k;
  /// If there are any, B has their matrices, and there is no batch.
  std::optional<Contraction::Groups> groups;
  Layout layout = Layout::AsGiven;
  /// For Dots: the form of the descriptor `dot`, and whether B is a run-time
  /// input, of which each task packs a panel at a time.
  llvm::StringRef dotForm;
  bool isPackedLate = false;
  /// For Dots: B is stored in 6 bits.
  bool hasSixBits = false;
  Unit unit = Unit::Vectors;
  /// As `CompileOptions` has it.
  int64_t invariantRows = 0;
  /// A unit of bf16 may round the factors.
  bool roundsToBf16 = false;
  /// The microkernel fetches what is stored, or converted, after it.
  bool prefetches = false;
  /// An A that could be read in place is packed if its runs of k are short.
  bool packsShortRuns = false;
  /// Of one panel, which is the width of the sums that are in registers at
  /// once.
  int64_t columns = 0;
  /// For a B that is laid out: the columns of a panel as it is stored, and the
  /// multiple that n is padded to. Both are `columns`, unless variants share
  /// it.
  int64_t storedColumns = 0;
  int64_t paddedColumns = 0;
  /// The parameters of B that are laid out in panels too.
  llvm::SmallVector<mlir::OpOperand *> packedParameters;
};

/// By `Matmul::Layout`, as configurations have them.
inline constexpr std::array<llvm::StringRef, 4> kLayoutNames = {
    "given", "panels", "words", "dots"};
inline constexpr llvm::StringRef kLateDotsName = "given-dots";
/// By `Matmul::Unit`.
inline constexpr std::array<llvm::StringRef, 3> kUnitNames = {"vectors", "amx",
                                                              "bf16-dots"};

/// Whether the microkernels can take the fusion.
bool suitsTiles(const Fusion &fusion);

/// Whether the elements of a factor are a weight that it can have in a layout
/// of its own.
bool isPackable(const Contraction &contraction, int side);

/// The last of a factor's own loops, in the order in which the result is
/// stored.
unsigned findInnermostLoop(const Fusion &fusion, int side);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H
