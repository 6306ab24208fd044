// The files of a checkpoint: its settings, and its tensors by name.

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_CHECKPOINT_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_CHECKPOINT_H

#include "compiler/frontend/builder/Builder.h"
#include "compiler/frontend/checkpoint/Settings.h"
#include "compiler/ir/Parameters.h"
#include "formats/StoredTensor.h"

namespace tercet::frontend {

/// A stored tensor, whose `bytes` keep its file mapped.
struct Stored {
  std::string name;
  llvm::StringRef type;
  llvm::SmallVector<int64_t> shape;
  Bytes bytes;
};

class Checkpoint {
public:
  Checkpoint(llvm::StringRef path, Problem &problem);

  /// Null if there is no such tensor.
  const Stored *find(const llvm::Twine &name) const;
  /// Reports a problem and gives null unless the tensor is there with that
  /// shape, and with one of `types` if any are given.
  const Stored *take(const llvm::Twine &name, llvm::ArrayRef<int64_t> shape,
                     llvm::ArrayRef<llvm::StringRef> types = {});
  /// Says that tensors whose names contain `part` change no result.
  void ignore(llvm::StringRef part);
  void refuseUntaken();

  const std::map<std::string, Stored> &getTensors() const { return tensors; }

  Problem &problem;
  const bool isGguf;
  /// A GGUF file's are translated to those of a config.json.
  std::optional<Settings> settings;

private:
  void add(const formats::StoredTensors &listed, const Bytes &file);
  void openGguf(const std::string &path);
  void openFolder(const std::string &folder);
  void openShard(const std::string &path);

  std::map<std::string, Stored> tensors;
  llvm::StringSet<> taken;
};

Settings readJson(const std::string &path, Problem &problem);

inline constexpr llvm::StringRef kFloatTypes[] = {"f32", "f16", "bf16"};

/// The type of that name, for one that a checkpoint's tensors may have.
mlir::Type getNamedType(Builder &builder, llvm::StringRef name);

/// The tensor's own bytes as a constant of `shape`, which has as many elements.
Tensor makeConstant(Builder &builder, const Stored &stored,
                    llvm::ArrayRef<Expr> shape);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_CHECKPOINT_H
