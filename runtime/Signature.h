#ifndef TERCET_RUNTIME_SIGNATURE_H
#define TERCET_RUNTIME_SIGNATURE_H

#include "runtime/artifact/Contents.h"
#include "runtime/tensor/Tensor.h"

#include <span>
#include <string>
#include <vector>

namespace tercet {

/// A program's inputs and outputs, and the rules that a call's inputs obey.
class Signature {
public:
  struct Parameter : artifact::Parameter {
    const ElementType *type;

    /// As in `f32[batch, ?, 3]`.
    std::string formatType() const;
    /// Whether an input of so many bytes is sent to every rank with the call,
    /// so that none has to ask for its sizes and counts.
    bool goesToAllRanks(size_t size) const {
      return !donatedTo && size <= 4096;
    }
  };

  static absl::StatusOr<Signature> create(const artifact::Contents &contents);

  /// As the host program has it, with a parameter for each shard. Their sizes
  /// are not filled in.
  Signature expandShards() const;
  bool hasShards() const;

  std::span<const Parameter> getInputs() const { return inputs; }
  std::span<const Parameter> getOutputs() const { return outputs; }

  /// The position of the input that has this name or, failing that, position.
  absl::StatusOr<size_t> findInput(std::string_view nameOrPosition) const;

  /// As in `input 'ids'`, or `input 0` for one with no name.
  std::string describeInput(size_t position) const;

  /// An input that is null or holds no value is missing.
  absl::Status check(std::span<Tensor *const> given) const;

private:
  struct Place {
    size_t input;
    size_t dimension;
  };
  /// A named dimension, and where its name first appears.
  struct Equality {
    Place first;
    Place other;
  };

  absl::Status checkPresent(std::span<Tensor *const> given) const;
  absl::Status checkType(size_t position, const Tensor &given) const;

  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<Equality> equalities;
};

} // namespace tercet

#endif // TERCET_RUNTIME_SIGNATURE_H
