// A matrix of weights, still encoded. Every format is a case of one formula,
// which the graph stage fuses into the matmul or the gather that reads it:
//
//   (element - zero point) * product of scales + product of offsets

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_WEIGHT_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_WEIGHT_H

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"

namespace tercet::frontend {

/// A matrix with one value for each block of a weight.
struct Blocks {
  Tensor values;
  /// Of a block, along the weight's depth and across its rows.
  int64_t length = 1, height = 1;
};

struct Weight {
  /// [row, depth], as PyTorch has a linear layer's. In a stack, which has a
  /// matrix for each expert, each tensor here has one more dimension in front.
  Tensor elements;
  std::optional<Blocks> zeroPoints;
  /// The zero point of all blocks, if they have none of their own.
  int64_t middle = 0;
  llvm::SmallVector<Blocks, 2> scales;
  /// Their blocks are one row high, and the first's are the shortest.
  llvm::SmallVector<Blocks, 2> offsets;
  /// For each place along the depth, the column of the input that it meets.
  std::optional<Tensor> order;
  std::optional<Tensor> bias;
};

/// What a matmul rounds its input to.
struct Activations {
  mlir::Type floats;
  /// Where the weight's elements are integers, they are blocks of int8 instead.
  bool areInt8 = false;
};

// These give f32.

Tensor decode(Builder &builder, const Weight &weight);
/// The rows that `indices` names. One that is out of range fails the call.
Tensor lookUp(Builder &builder, const Weight &weight, const Tensor &indices);

/// For each row of a product with a stack: its matrix, and its row of the input
/// if that is not its own.
struct Picks {
  const Tensor *matrices = nullptr, *rows = nullptr;
};

/// `x @ weight.T + bias`.
Tensor project(Builder &builder, Tensor x, const Weight &weight,
               const Activations &activations, Picks picks = {});

/// The weights must be as they were read. Reports those whose forms differ.
Weight stack(Builder &builder, llvm::ArrayRef<Weight> weights,
             llvm::StringRef name, Problem &problem);

/// A format of `--quantize`.
struct Quantization {
  /// Reports text that is not one.
  static Quantization parse(Builder &builder, llvm::StringRef text,
                            Problem &problem);
  Weight apply(Builder &builder, const Weight &weight) const;

  mlir::Type type;
  int64_t block = 0;
};

/// From one of GGUF's types of blocks.
Weight readGgufBlocks(Builder &builder, const Stored &stored);

/// How a Hugging Face checkpoint stores the weights of its linear layers.
struct Packing {
  enum class Kind : uint8_t { None, Gptq, Awq, CompressedTensors, Fp8, Mxfp4 };

  /// From a `quantization_config`.
  static Packing read(Settings config);
  /// The layer `name`, or nothing if that is not quantised or is refused.
  std::optional<Weight> readWeight(Builder &builder, Checkpoint &checkpoint,
                                   const std::string &name, int64_t rows,
                                   int64_t depth) const;

  /// Likewise, a stack of [experts, rows, depth] that is stored as one.
  std::optional<Weight> readStack(Builder &builder, Checkpoint &checkpoint,
                                  const std::string &name,
                                  llvm::ArrayRef<int64_t> shape) const;

  Kind kind = Kind::None;
  int64_t bits = 0;
  /// Of a block. 0 stands for the whole of that dimension.
  int64_t length = 0, height = 1;
  /// The first form of GPTQ stores each zero point less 1.
  bool lowersZeroPoints = false;
  bool isSymmetric = true;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_WEIGHT_H
