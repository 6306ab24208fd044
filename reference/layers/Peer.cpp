#include "reference/layers/Peer.h"

#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::check {

using reference::Array;

namespace {

/// The values share this many steps of the reference. A node that has no value
/// of the engine's is a part of the next, and there is a limit to that.
constexpr int64_t kSteps = 20'000'000;
constexpr int64_t kMostStepsInSample = 1'000'000;
constexpr int64_t kStepLimit = 200'000'000;
constexpr int64_t kMostElements = 4096;

/// Another engine is not bound by Tercet's semantics. It has approximations of
/// its own, and may round the activations inside a quantised node otherwise.
constexpr double kSlack = 0x1p-8;

/// The median magnitude of the elements that are not zero.
double findTypicalSize(const Array &array) {
  SampleOrder order(array.getShape(), 0);
  std::vector<double> sizes;
  std::optional<int64_t> offset;
  for (int64_t i = 0; i < kMostElements && (offset = order.next()); ++i)
    if (double size = std::abs(array.get(*offset).real);
        std::isfinite(size) && size != 0)
      sizes.push_back(size);
  llvm::sort(sizes);
  return sizes.empty() ? 0 : sizes[sizes.size() / 2];
}

class PeerCheck {
public:
  PeerCheck(const reference::Model &model,
            std::span<const std::optional<Array>> values,
            const ValueReport &report)
      : model(model), values(values), report(report), isDone(values.size()) {
    for (auto [position, result] :
         llvm::enumerate(model.getBody().back().getOperands())) {
      Value value = result;
      while (auto cast = value.getDefiningOp<tensor::CastOp>())
        value = cast.getSource();
      positions[value].push_back(position);
    }
    model.configure(in);
    in.laziness.emplace().limit = kStepLimit;
    in.onDefinition = [this](Value value, Array &array) {
      for (size_t position : positions.lookup(value))
        if (compare(position, array))
          array = *this->values[position];
    };
  }

  Finding run(std::span<Tensor *const> inputs) {
    Block &body = model.getBody();
    for (auto [argument, input] : llvm::zip(body.getArguments(), inputs))
      in.getArray(argument) = Array::borrow(*input);
    try {
      // What is left are constants, and the results of loops and branches.
      std::vector<Array> outputs = in.call(body);
      for (auto [position, output] : llvm::enumerate(outputs))
        compare(position, output);
    } catch (const reference::Laziness::Exhausted &) {
      return {.verdict = Verdict::Undecided,
              .detail = "the reference would take too long"};
    } catch (const reference::Refusal &refusal) {
      return judgeRefusal(in, refusal);
    }
    return {Verdict::Exact};
  }

private:
  /// Gives whether the engine's value can take the place of `expected`.
  bool compare(size_t position, const Array &expected) {
    const std::optional<Array> &actual = values[position];
    if (!actual || isDone[position])
      return false;
    isDone[position] = true;
    Sampling sampling{
        .seed = position,
        .steps = std::min(kMostStepsInSample, kSteps / std::ssize(values)),
        .elements = kMostElements,
        .isSigned =
            model.getSignature().getOutputs()[position].type->name.starts_with(
                'i')};
    if (expected.getType().format) {
      sampling.slack = kSlack;
      sampling.typicalSize = findTypicalSize(*actual);
    }
    Comparison comparison = compareSample(in, expected, *actual, sampling);
    in.laziness->forget();
    report(
        position,
        describeLocation(model.getBody().back().getOperand(position).getLoc()),
        comparison);
    return expected.getShape() == actual->getShape();
  }

  const reference::Model &model;
  std::span<const std::optional<Array>> values;
  const ValueReport &report;
  std::vector<bool> isDone;
  /// Equal values of the model may be one of the program.
  DenseMap<Value, SmallVector<size_t>> positions;
  reference::Interpreter in{reference::Latitude::kBound};
};

} // namespace

Finding compareWithPeer(const reference::Model &model,
                        std::span<Tensor *const> inputs,
                        std::span<const std::optional<Array>> values,
                        const ValueReport &report) {
  return PeerCheck(model, values, report).run(inputs);
}

} // namespace tercet::check
