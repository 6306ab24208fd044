#include "reference/layers/Anchors.h"

#include "compiler/ir/Program.h"

#include <map>

using namespace mlir;

namespace tercet::check {

using reference::Array;
using reference::Laziness;
using reference::Scalar;
using reference::Sizes;

namespace {

/// The anchors share this many steps of the reference. Past the limit, it has
/// lost them, and is evaluating the model whole.
constexpr int64_t kSteps = 20'000'000;
constexpr int64_t kMostStepsInSample = 1'000'000;
constexpr int64_t kStepLimit = 150'000'000;
constexpr int64_t kMostElements = 4096;

/// A kernel may have stored a value as [batch, inner, channels], where the
/// model has [batch, channels, inner].
struct Layout {
  int64_t locate(int64_t offset) const {
    int64_t within = offset % (channels * inner);
    return offset - within + within % inner * channels + within / inner;
  }

  Array view(const Array &anchor, const Sizes &shape) const {
    if (channels == 1)
      return anchor.reshape(shape);
    return Array::defer(
        anchor.getType(), shape,
        [*this, anchor](int64_t offset) { return anchor.get(locate(offset)); });
  }

  int64_t channels = 1;
  int64_t inner = 1;
};

SmallVector<Layout> listLayouts(const Array &value) {
  SmallVector<Layout> layouts(1);
  const Sizes &shape = value.getShape();
  int64_t channels = 1;
  for (size_t d = 1; d + 1 < shape.size(); ++d) {
    channels *= shape[d];
    if (int64_t inner = value.getCount() / shape[0] / channels;
        shape[d] != 1 && inner != 1)
      layouts.push_back({channels, inner});
  }
  return layouts;
}

class Anchoring {
public:
  Anchoring(const reference::Model &model, std::span<const Array> results)
      : model(model),
        steps(std::min(kMostStepsInSample,
                       kSteps / std::max<int64_t>(std::ssize(results), 1))) {
    for (const Array &result : results)
      anchors[getKind(result)].push_back(&result);
    model.configure(in);
    in.laziness.emplace().limit = kStepLimit;
    in.onDefinition = std::bind_front(&Anchoring::anchor, this);
  }

  ModelComparison run(std::span<Tensor *const> inputs,
                      std::span<const Array> outputs) {
    Block &body = model.getBody();
    for (auto [argument, input] : llvm::zip(body.getArguments(), inputs))
      in.getArray(argument) = Array::borrow(*input);
    auto end = [&](Finding finding) {
      finding.detail += locate();
      comparison.outputs = {{finding}};
    };
    try {
      for (const Array &expected : in.call(body))
        compareOutput(expected, outputs[comparison.outputs.size()]);
    } catch (const Laziness::Exhausted &) {
      end({.verdict = Verdict::Undecided,
           .detail = "the reference would take too long"});
    } catch (const reference::Refusal &refusal) {
      end(judgeRefusal(in, refusal));
    }
    return comparison;
  }

private:
  using Kind = std::tuple<int, const reference::FloatFormat *, int64_t>;

  static Kind getKind(const Array &array) {
    return {array.getType().width, array.getType().format, array.getCount()};
  }

  /// Every value has the same seed. If an anchor is taken for a value just
  /// before its own, because the sample missed what tells them apart, it is
  /// therefore taken for its own as well.
  Sampling getSampling() const {
    return {.steps = steps, .elements = kMostElements};
  }

  void anchor(Value value, Array &array) {
    auto found = anchors.find(getKind(array));
    if (found == anchors.end() || array.getCount() == 0 || array.isBorrowed() ||
        array.isUnspecified() || in.mayDiverge)
      return;
    // A few elements rule out most results.
    SmallVector<std::pair<int64_t, Scalar>> probes;
    SampleOrder order(array.getShape(), getSampling().seed);
    constexpr int kProbes = 4;
    for (std::optional<int64_t> offset;
         probes.size() < kProbes && (offset = order.next());)
      probes.emplace_back(*offset, array.get(*offset));

    for (Layout layout : listLayouts(array))
      for (const Array *result : found->second) {
        in.laziness->spend(1);
        if (!llvm::all_of(probes, [&](const auto &probe) {
              return isPossible(array.getType(), probe.second,
                                result->get(layout.locate(probe.first)));
            }))
          continue;
        Array view = layout.view(*result, array.getShape());
        Verdict verdict = tryAnchor(array, view);
        if (verdict == Verdict::Mismatch)
          continue;
        // Bounds that are too wide for one result are so for any.
        if (isAgreement(verdict)) {
          array = view;
          worst = std::max(worst, verdict);
          last = value;
          ++comparison.anchored;
          in.laziness->forget();
        }
        return;
      }
  }

  /// An element may need a check that fails, and yet be needed by no output.
  Verdict tryAnchor(const Array &expected, const Array &actual) {
    try {
      return compareSample(in, expected, actual, getSampling()).finding.verdict;
    } catch (const reference::Refusal &) {
      return Verdict::Undecided;
    }
  }

  void compareOutput(const Array &expected, const Array &actual) {
    const Signature::Parameter &output =
        model.getSignature().getOutputs()[comparison.outputs.size()];
    Sampling sampling = getSampling();
    sampling.isSigned = output.type->name.starts_with('i');
    Finding &finding =
        comparison.outputs
            .emplace_back(compareSample(in, expected, actual, sampling))
            .finding;
    finding.isOfOutput = true;
    if (!isAgreement(finding.verdict))
      finding.detail += locate();
    else if (actual.getCount() == 0 && !isDeclaredEmpty(output))
      finding.verdict = Verdict::Empty;
    finding.verdict = std::max(finding.verdict, worst);
  }

  std::string locate() const {
    return last ? "; the last value that agreed with a kernel's is of " +
                      describeLocation(last.getLoc())
                : "";
  }

  const reference::Model &model;
  std::map<Kind, std::vector<const Array *>> anchors;
  int64_t steps;
  reference::Interpreter in{reference::Latitude::kBound};
  ModelComparison comparison;
  /// Of the anchors so far.
  Verdict worst = Verdict::Exact;
  Value last;
};

} // namespace

ModelComparison compareWithModel(const reference::Model &model,
                                 std::span<Tensor *const> inputs,
                                 std::span<const Array> anchors,
                                 std::span<const Array> outputs) {
  return Anchoring(model, anchors).run(inputs, outputs);
}

} // namespace tercet::check
