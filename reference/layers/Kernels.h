// Holds each kernel to the reference, on the inputs that the device gave it.

#ifndef TERCET_REFERENCE_LAYERS_KERNELS_H
#define TERCET_REFERENCE_LAYERS_KERNELS_H

#include "reference/interpreter/Model.h"
#include "reference/layers/Recording.h"
#include "reference/layers/Sample.h"

#include <set>

namespace tercet::check {

/// One launch, as the reference sees it.
struct Layer {
  DispatchOp dispatch;
  size_t site;
  /// By operand.
  std::vector<reference::Array> tensors;
  std::vector<reference::Scalar> scalars;
  /// By result: what the device wrote, and how that compares. Where the device
  /// departed from the program, there are no results and one comparison.
  std::vector<reference::Array> results;
  std::vector<Comparison> comparisons;
};

struct KernelCheck {
  const reference::Model &model;
  /// The module of dispatches, and the bytes of any of its constants.
  mlir::ModuleOp program;
  std::function<std::shared_ptr<const std::span<const char>>(
      mlir::ElementsAttr)>
      readConstant;
  /// The hashes of the weights as the device should have them, if those are
  /// known.
  const std::set<uint64_t> *weights = nullptr;
  /// Told of each launch once it has been judged.
  std::function<void(Layer &)> report;

  /// Runs the program on the reference, which takes each kernel's results from
  /// the recording once it has compared them with its own. Gives a finding on
  /// what the host program did around the kernels.
  Finding run(const Recording &recording,
              std::span<Tensor *const> inputs) const;
};

} // namespace tercet::check

#endif // TERCET_REFERENCE_LAYERS_KERNELS_H
