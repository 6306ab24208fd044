#include "reference/check/Judgement.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include <algorithm>

namespace tercet::check {

using reference::Array;
using reference::Evaluation;
using reference::Latitude;
using reference::Scalar;
using reference::ScalarType;
using reference::State;

namespace {

/// An element is loose if it may be off by more than this part of its size.
constexpr double kLoose = 1.0 / 64;
/// Past this part, agreement says nothing.
constexpr double kUseless = 1.0 / 8;
/// How many of an output's elements may be so without the output being so.
constexpr double kFew = 1.0 / 16;
/// A tolerance is this many times the largest change that sampling saw.
constexpr double kMargin = 4;

/// A result is stored, so no product in it stays unrounded.
Scalar roundAsStored(ScalarType type, const Scalar &value) {
  return type.format && value.state == State::Bounded
             ? value.round(*type.format)
             : value;
}

bool isWithinBounds(ScalarType type, const Scalar &expected,
                    const Scalar &got) {
  if (expected.isExact())
    return got.getBits(type) == expected.getBits(type);
  if (type.format)
    return std::isnan(got.real)
               ? expected.mayBeNaN
               : expected.low <= got.real && got.real <= expected.high;
  double width = expected.high - expected.low;
  return width == HUGE_VAL ||
         type.toUnsigned(got.integer - expected.integer -
                         static_cast<int64_t>(expected.low)) <=
             static_cast<uint64_t>(width);
}

/// The reference's elements of one output.
class Output {
public:
  /// `excerpt` says where the elements lie, if they are not a whole tensor.
  Output(const Array &array, bool isSigned, bool mayDiverge,
         const Excerpt *excerpt = nullptr)
      : array(array), type(array.getType()), isSigned(isSigned),
        mayDiverge(mayDiverge), excerpt(excerpt) {
    std::vector<double> sizes;
    for (int64_t offset = 0; offset < array.getCount(); ++offset)
      if (double size = getSize(array.get(offset));
          std::isfinite(size) && size != 0)
        sizes.push_back(size);
    auto median = sizes.begin() + std::ssize(sizes) / 2;
    std::ranges::nth_element(sizes, median);
    typicalSize = sizes.empty() ? 0 : *median;
  }

  bool needsSampling() const {
    int64_t loose = 0;
    for (int64_t offset = 0; offset < array.getCount(); ++offset)
      loose += isLoose(get(offset));
    return isMany(loose);
  }

  /// The farthest that `other` is from a loose element.
  double measure(const Array &other) const {
    if (other.getShape() != array.getShape())
      return HUGE_VAL;
    double distance = 0;
    for (int64_t offset = 0; offset < array.getCount(); ++offset)
      if (Scalar expected = get(offset); isLoose(expected))
        distance = std::max(distance, getDistance(expected, other.get(offset)));
    return distance;
  }

  Finding judge(const Array &actual, std::optional<double> tolerance) const {
    if (actual.getShape() != array.getShape())
      return {.verdict = mayDiverge ? Verdict::Undecided : Verdict::Mismatch,
              .detail =
                  absl::StrFormat("has shape %s, but the reference has %s",
                                  formatShape(actual.getShape()),
                                  formatShape(array.getShape()))};

    Finding finding{tolerance ? Verdict::Sampled : Verdict::Exact};
    int64_t wrong = 0, useless = 0, nans = 0;
    for (int64_t offset = 0; offset < array.getCount(); ++offset) {
      Scalar expected = get(offset), got = actual.get(offset);
      if (expected.state == State::Unspecified) {
        ++useless;
        continue;
      }
      double allowance = getAllowance(expected),
             error = getDistance(expected, got);
      if (tolerance && isLoose(expected))
        allowance = std::min(allowance, *tolerance);
      bool isProved = !isWithinBounds(type, expected, got);
      if ((isProved || (tolerance && isLoose(expected) && error > allowance)) &&
          wrong++ == 0)
        finding.detail = describe(offset, expected, got,
                                  isProved ? std::nullopt : tolerance);
      if (!expected.isExact())
        finding.verdict = std::max(finding.verdict, Verdict::Bounded);
      finding.error = std::max(finding.error, error);
      if (exceeds(expected, allowance, kUseless))
        ++useless;
      else
        finding.allowance = std::max(finding.allowance, allowance);
      nans += !expected.isExact() && std::isnan(expected.real);
    }

    finding.isAllNaN = nans != 0 && nans == array.getCount();
    std::vector<std::string> remarks;
    auto remark = [&](int64_t count, std::string_view what) {
      if (count != 0)
        remarks.push_back(
            absl::StrFormat("%d of %d %s", count, array.getCount(), what));
    };
    if (wrong != 0) {
      finding.verdict = Verdict::Mismatch;
      remarks.push_back(finding.detail);
      remark(wrong, "elements are wrong");
    } else {
      if (isMany(useless))
        finding.verdict = Verdict::Undecided;
      remark(useless, "elements have no useful bound");
      remark(nans, "elements are NaN");
    }
    finding.detail = absl::StrJoin(remarks, "; ");
    return finding;
  }

private:
  Scalar get(int64_t offset) const {
    Scalar value = roundAsStored(type, array.get(offset));
    return mayDiverge && value.state != State::Unspecified ? value.loosen()
                                                           : value;
  }

  bool isMany(int64_t count) const {
    return static_cast<double>(count) >
           kFew * static_cast<double>(array.getCount());
  }

  long double getNumber(const Scalar &value) const {
    return type.format ? value.real : value.getNumber(type, isSigned);
  }
  double getSize(const Scalar &value) const {
    return static_cast<double>(std::abs(getNumber(value)));
  }

  double getDistance(const Scalar &a, const Scalar &b) const {
    long double x = getNumber(a), y = getNumber(b);
    if (std::isnan(x) || std::isnan(y))
      return std::isnan(x) == std::isnan(y) ? 0 : HUGE_VAL;
    return x == y ? 0 : static_cast<double>(std::abs(x - y));
  }

  double getAllowance(const Scalar &expected) const {
    if (!type.format)
      return std::max(-expected.low, expected.high);
    if (expected.isExact() || !expected.mayBeNumber())
      return 0;
    return std::isfinite(expected.real) ? expected.getRadius() : HUGE_VAL;
  }

  /// A step or two of a coarse type is no more than rounding must allow.
  bool exceeds(const Scalar &expected, double allowance, double part) const {
    double step = type.format       ? 2 * type.format->getSpacing(expected.real)
                  : type.width == 1 ? 0
                                    : 1;
    return allowance == HUGE_VAL ||
           allowance >
               std::max(step, part * std::max(typicalSize, getSize(expected)));
  }

  bool isLoose(const Scalar &expected) const {
    return expected.state == State::Bounded &&
           exceeds(expected, getAllowance(expected), kLoose);
  }

  std::string format(long double number) const {
    return absl::StrFormat("%.*g",
                           !type.format       ? 20
                           : type.width == 64 ? 17
                                              : 9,
                           number);
  }

  std::string describe(int64_t offset, const Scalar &expected,
                       const Scalar &got,
                       std::optional<double> tolerance) const {
    const reference::Sizes &shape = excerpt ? excerpt->shape : array.getShape();
    reference::Sizes index(shape.size());
    reference::unravel(excerpt ? excerpt->offsets[offset] : offset, shape,
                       index);
    std::string text = absl::StrFormat(
        "at %s is %s, but the reference has %s", formatShape(index),
        format(getNumber(got)), format(getNumber(expected)));
    if (tolerance)
      return text + absl::StrFormat(" (sampled tolerance %.3g)", *tolerance);
    if (expected.isExact() && std::isnan(got.real) && std::isnan(expected.real))
      return text + absl::StrFormat(" (bits %#x and %#x)", got.getBits(type),
                                    expected.getBits(type));
    if (expected.isExact() || !expected.mayBeNumber())
      return text;
    long double origin = type.format ? 0 : getNumber(expected);
    return text + absl::StrFormat(" (allowed: %s to %s)",
                                  format(origin + expected.low),
                                  format(origin + expected.high));
  }

  const Array &array;
  ScalarType type;
  bool isSigned;
  bool mayDiverge;
  const Excerpt *excerpt;
  /// The median magnitude, which stands in for those of smaller elements.
  double typicalSize;
};

std::vector<Output> getOutputs(const Signature &signature,
                               const Evaluation &evaluation) {
  std::vector<Output> outputs;
  for (size_t i = 0; i < evaluation.outputs.size(); ++i)
    outputs.emplace_back(evaluation.outputs[i],
                         signature.getOutputs()[i].type->name.starts_with('i'),
                         evaluation.mayDiverge);
  return outputs;
}

} // namespace

bool isPossible(ScalarType type, const Scalar &expected, const Scalar &got) {
  return expected.state == State::Unspecified ||
         isWithinBounds(type, roundAsStored(type, expected), got);
}

Finding judge(const Excerpt &excerpt, ScalarType type, bool isSigned,
              bool mayDiverge) {
  auto view = [&](const std::vector<Scalar> &elements) {
    return Array::defer(type, {std::ssize(elements)},
                        [&](int64_t offset) { return elements[offset]; });
  };
  Array expected = view(excerpt.expected);
  return Output(expected, isSigned, mayDiverge, &excerpt)
      .judge(view(excerpt.actual), std::nullopt);
}

std::string_view getName(Verdict verdict) {
  constexpr std::string_view kNames[] = {"exact",   "bounded",   "sampled",
                                         "empty",   "both fail", "UNDECIDED",
                                         "MISMATCH"};
  return kNames[static_cast<int>(verdict)];
}

bool isDeclaredEmpty(const Signature::Parameter &output) {
  return std::ranges::any_of(
      output.shape, [](const auto &dimension) { return dimension.size == 0; });
}

Tolerances sample(const Evaluation &expected, const Signature &signature,
                  absl::FunctionRef<Evaluation(Latitude::Policy)> err) {
  std::vector<Output> outputs = getOutputs(signature, expected);
  Tolerances tolerances(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i)
    if (outputs[i].needsSampling())
      tolerances[i] = 0;
  if (std::ranges::count(tolerances, std::optional<double>()) ==
      std::ssize(tolerances))
    return tolerances;
  for (Latitude::Policy policy :
       {Latitude::kErrUp, Latitude::kErrDown, Latitude::kErrAtRandom,
        Latitude::kErrAgainstRandom}) {
    Evaluation erring = err(policy);
    for (size_t i = 0; i < outputs.size(); ++i)
      if (std::optional<double> &tolerance = tolerances[i])
        tolerance =
            erring.status.ok()
                ? std::max(*tolerance,
                           kMargin * outputs[i].measure(erring.outputs[i]))
                : HUGE_VAL;
  }
  return tolerances;
}

static Finding judgeFailure(const Evaluation &expected,
                            const absl::Status &status) {
  std::string own(status.message()), reference(expected.status.message());
  if (absl::IsResourceExhausted(expected.status) && status.ok())
    return {.verdict = Verdict::Undecided,
            .detail = "the reference failed: " + reference};
  if (status.ok())
    return {.verdict =
                expected.mayDiverge ? Verdict::Undecided : Verdict::Mismatch,
            .detail = "succeeded, but the reference failed: " + reference};
  // A fault of the device's own is never the error that was due.
  if (absl::IsInternal(status))
    return {.verdict = Verdict::Mismatch, .detail = "failed: " + own};
  if (!expected.status.ok())
    return {.verdict = Verdict::BothFail, .detail = own};
  if (expected.mayFail || expected.mayDiverge)
    return {.verdict = Verdict::Undecided,
            .detail = "failed, as it may: " + own};
  return {.verdict = Verdict::Mismatch,
          .detail = "failed, but the reference did not: " + own};
}

std::vector<Finding> judge(const Evaluation &expected,
                           const Signature &signature,
                           const Tolerances &tolerances,
                           const absl::Status &status,
                           std::span<const Tensor> outputs) {
  if (!status.ok() || !expected.status.ok())
    return {judgeFailure(expected, status)};
  std::vector<Finding> findings;
  for (const Output &output : getOutputs(signature, expected)) {
    size_t i = findings.size();
    findings.push_back(output.judge(Array::borrow(outputs[i]), tolerances[i]));
    Finding &finding = findings.back();
    finding.isOfOutput = true;
    if (isAgreement(finding.verdict) && expected.outputs[i].getCount() == 0 &&
        !isDeclaredEmpty(signature.getOutputs()[i]))
      finding.verdict = Verdict::Empty;
  }
  return findings;
}

} // namespace tercet::check
