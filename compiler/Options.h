#ifndef TERCET_COMPILER_OPTIONS_H
#define TERCET_COMPILER_OPTIONS_H

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tercet {

/// Something that `--disable` turns off. Results stay right without it.
struct Optimization {
  std::string_view name;
  std::string_view summary;
};

inline constexpr Optimization kAlignment{
    "alignment", "tell the code generator what alignment is proved"};
inline constexpr Optimization kAttention{
    "attention", "run a softmax and the matmuls around it as one kernel"};
inline constexpr Optimization kBufferPromotion{
    "buffer-promotion", "put small buffers on the stack or in shared memory"};
inline constexpr Optimization kBufferReuse{
    "buffer-reuse", "release each buffer after its last use"};
inline constexpr Optimization kChannelsLast{
    "channels-last", "keep channels innermost around convolutions"};
inline constexpr Optimization kCollectives{
    "collectives", "have all devices exchange their parts in one step"};
inline constexpr Optimization kConstantFolding{
    "constant-folding", "compute what depends only on weights when compiling"};
inline constexpr Optimization kDependentLaunch{
    "dependent-launch",
    "on Hopper, start each launch before the last has ended"};
inline constexpr Optimization kEstimates{
    "estimates", "on Vulkan, compute a 16-bit sigmoid exactly only near a tie"};
inline constexpr Optimization kFlashAttention{
    "flash-attention", "on a GPU, run attention on tensor cores in one launch"};
inline constexpr Optimization kFusion{"fusion",
                                      "run several ops as one kernel"};
inline constexpr Optimization kGroupedMatmul{
    "grouped-matmul", "multiply by gathered matrices where they lie"};
inline constexpr Optimization kInPlace{
    "in-place", "update a tensor that is not needed again without a copy"};
inline constexpr Optimization kInitializers{
    "initializers", "run large work on weights alone once, when compiling"};
inline constexpr Optimization kIntegerDots{
    "integer-dots", "on Vulkan, multiply four small integers at once"};
inline constexpr Optimization kIntegerPools{
    "integer-pools",
    "take the maximum of a quantised image before decoding it"};
inline constexpr Optimization kKernelCache{
    "kernel-cache", "keep compiled kernels on disk for the next compilation"};
inline constexpr Optimization kKeySplitting{
    "key-splitting",
    "let threads share the keys of attention with few queries"};
inline constexpr Optimization kLastBlock{
    "last-block", "on a GPU, add up split sums in the block that ends last"};
inline constexpr Optimization kLaunchFusion{
    "launch-fusion",
    "on a GPU, run small ops and checks in the launch of a neighbour"};
inline constexpr Optimization kMaskFusion{
    "mask-fusion", "compute a mask where it is used, and never store it"};
inline constexpr Optimization kMaskSkipping{
    "mask-skipping", "leave out the keys that attention's mask hides"};
inline constexpr Optimization kMatrixUnits{
    "matrix-units",
    "multiply with AMX, AVX512-BF16 or Vulkan's cooperative matrices"};
inline constexpr Optimization kMatvec{
    "matvec", "on Hopper, load a weight straight to registers for one row"};
inline constexpr Optimization kNarrowWeights{
    "narrow-weights", "without VNNI, multiply weights of 7 bits as bytes"};
inline constexpr Optimization kNativeFloats{
    "native-floats",
    "on Vulkan, use the device's own instructions for f16 results"};
inline constexpr Optimization kOnlineSoftmax{
    "online-softmax", "on a CPU, take attention's keys a block at a time"};
inline constexpr Optimization kPackedLookups{
    "packed-lookups",
    "on a CPU, look rows up in the weight that a matmul packed"};
inline constexpr Optimization kPagedAttention{
    "paged-attention", "read attention's gathered keys and values in place"};
inline constexpr Optimization kPeepholes{
    "peepholes", "on a CPU, shorten requantising, masked stores and softmax"};
inline constexpr Optimization kPrefetching{
    "prefetching", "on a CPU, fetch what a matmul stores or converts next"};
inline constexpr Optimization kReplay{
    "replay", "on a GPU, record a call's commands and submit them at once"};
inline constexpr Optimization kRowGroups{
    "row-groups", "on a CPU, take a few short rows through each stage in turn"};
inline constexpr Optimization kRunPacking{
    "run-packing",
    "on a CPU, copy a convolution's windows if their rows are short"};
inline constexpr Optimization kShardPropagation{
    "shard-propagation", "cut an op as its operands are, so that pieces stay"};
inline constexpr Optimization kSixBitWeights{
    "six-bit-weights", "on a CPU, store int8 weights in 6 bits if they fit"};
inline constexpr Optimization kSplitReduction{
    "split-reduction", "let threads share the reduction of a whole tensor"};
inline constexpr Optimization kStoredScores{
    "stored-scores",
    "on a GPU, keep attention's scores in memory where that is faster"};
inline constexpr Optimization kTiledContraction{
    "tiled-contraction", "run matmuls and convolutions through the tile op"};
inline constexpr Optimization kTmaStore{
    "tma-store", "on Hopper, store a tile by TMA while the next is multiplied"};
inline constexpr Optimization kVectorization{"vectorization",
                                             "use vectors on the general path"};
inline constexpr Optimization kWeightPacking{
    "weight-packing", "lay constant weights out for the target when compiling"};
inline constexpr Optimization kWgmmaRegisterOperand{
    "wgmma-register-operand", "give a decoded operand to WGMMA in registers"};

inline constexpr std::array kOptimizations{kAlignment,
                                           kAttention,
                                           kBufferPromotion,
                                           kBufferReuse,
                                           kChannelsLast,
                                           kCollectives,
                                           kConstantFolding,
                                           kDependentLaunch,
                                           kEstimates,
                                           kFlashAttention,
                                           kFusion,
                                           kGroupedMatmul,
                                           kInPlace,
                                           kInitializers,
                                           kIntegerDots,
                                           kIntegerPools,
                                           kKernelCache,
                                           kKeySplitting,
                                           kLastBlock,
                                           kLaunchFusion,
                                           kMaskFusion,
                                           kMaskSkipping,
                                           kMatrixUnits,
                                           kMatvec,
                                           kNarrowWeights,
                                           kNativeFloats,
                                           kOnlineSoftmax,
                                           kPackedLookups,
                                           kPagedAttention,
                                           kPeepholes,
                                           kPrefetching,
                                           kReplay,
                                           kRowGroups,
                                           kRunPacking,
                                           kShardPropagation,
                                           kSixBitWeights,
                                           kSplitReduction,
                                           kStoredScores,
                                           kTiledContraction,
                                           kTmaStore,
                                           kVectorization,
                                           kWeightPacking,
                                           kWgmmaRegisterOperand};

/// How a program with no annotations is divided among logical devices.
enum class Split { None, Pipeline, Tensor };

/// Whose copy queue executes a transfer: the source's or the target's.
enum class TransferPolicy { Auto, Push, Pull };

inline const std::map<std::string, Split> kSplits = {
    {"pipeline", Split::Pipeline}, {"tensor", Split::Tensor}};
inline const std::map<std::string, TransferPolicy> kTransferPolicies = {
    {"auto", TransferPolicy::Auto},
    {"pull", TransferPolicy::Pull},
    {"push", TransferPolicy::Push}};

struct CompileOptions {
  std::vector<std::string> targets = {"cpu"};
  /// What a target may assume of its device, by target name. For `cpu`: a comma
  /// list of `host` (the default), `x86-64`, `x86-64-v3` or others of LLVM's
  /// CPU names. For `hopper`: `cubin` (the default), or `ptx` to leave ptxas
  /// out.
  std::map<std::string, std::string> profiles;
  /// Pairs of an input and an output, each a name or a position.
  std::vector<std::pair<std::string, std::string>> donations;
  /// Names of an ONNX model's dimensions that do not mean equal sizes.
  std::set<std::string> freeDimensions;
  /// For a language model's checkpoint, each as its flag takes it. Where one is
  /// empty, the checkpoint's own type is kept.
  std::string quantize, activations, cacheType;
  /// Names from `kOptimizations`.
  std::set<std::string, std::less<>> disabled;
  /// Whether kernels check every alignment that they rely on, for debugging.
  bool checkAlignment = false;
  /// These three are for tests. The seeds, unless they are 0, shrink the sizes
  /// of blocks (ir/Threshold.h) and draw each kernel's configuration.
  bool verifiesEachPass = false;
  uint32_t thresholdSeed = 0;
  uint32_t configurationSeed = 0;
  /// Whether tensor cores may cut f32 factors down to TF32.
  bool allowTf32 = false;
  /// Whether tensor cores may multiply fp8 as it is, and so keep only 14 bits
  /// of a partial sum.
  bool allowFp8Sums = false;
  /// Whether attention may round its exponentials where the program rounds
  /// their shares of the sum, and so sweep its keys once.
  bool allowFlashRounding = false;
  /// Whether a CPU's matrix instructions may round f32 factors to bf16.
  bool allowBf16 = false;
  /// On a CPU, a row of a matmul has the same bits among any number of rows up
  /// to this.
  int invariantRows = 0;
  /// Configurations that replace the back ends' choices, by the kernels' keys
  /// (Tuning.h).
  std::map<std::string, std::string> tuning;
  /// For `tercet tune`: each kernel takes that variation of its configuration,
  /// unless it is 0, and the kernels' keys are listed in that file.
  int variation = 0;
  std::string keysPath;
  /// How many logical devices will be given, or 0 if that is not known. `split`
  /// uses them all, and it chooses among an ONNX model's configurations.
  int devices = 0;
  Split split = Split::None;
  TransferPolicy transfer = TransferPolicy::Auto;
  /// Where to write the IR after each stage and each kernel, unless empty.
  std::string dumpDirectory;
  /// Told of each step as it starts, with how many of that kind are done and
  /// how many there are. Never called by two threads at once.
  std::function<void(std::string_view step, int done, int total)> progress;
  /// Told of a risk that does not stop the compilation.
  std::function<void(std::string_view message)> warn;

  void report(std::string_view step, int done, int total) const {
    if (progress)
      progress(step, done, total);
  }

  bool isEnabled(const Optimization &optimization) const {
    return !disabled.contains(optimization.name);
  }
};

} // namespace tercet

#endif // TERCET_COMPILER_OPTIONS_H
