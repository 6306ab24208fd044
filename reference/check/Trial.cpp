#include "reference/check/Trial.h"

#include "reference/interpreter/Refusal.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include <algorithm>
#include <random>
#include <set>

namespace tercet::check {

using reference::Array;
using reference::Scalar;
using reference::Sizes;

static absl::StatusOr<std::vector<Sizes>>
chooseShapes(const Signature &signature, std::span<Tensor *const> given,
             Dimensions chosen) {
  // Odd, and more than a tile's rows.
  constexpr int64_t kDefaultSize = 7;
  std::span<const Signature::Parameter> inputs = signature.getInputs();
  std::set<std::string> names;
  for (size_t i = 0; i < inputs.size(); ++i)
    for (size_t d = 0; d < inputs[i].shape.size(); ++d) {
      const auto &[size, name] = inputs[i].shape[d];
      if (size)
        continue;
      names.insert(name.empty() ? "?" : name);
      Shape actual = given[i]->getShape();
      if (!name.empty() && d < actual.size() &&
          chosen.emplace(name, actual[d]).first->second != actual[d])
        return absl::InvalidArgumentError(absl::StrCat(
            "dimension ", quote(name), " is ", chosen[name], ", but ",
            actual[d], " in ", signature.describeInput(i)));
    }
  for (const auto &entry : chosen)
    if (!names.contains(entry.first)) {
      std::string known;
      for (const std::string &name : names)
        absl::StrAppend(&known, known.empty() ? "" : ", ", quote(name));
      return absl::NotFoundError(
          absl::StrCat("no input has a dynamic dimension ", quote(entry.first),
                       "; the model has ", known.empty() ? "none" : known));
    }

  std::vector<Sizes> shapes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    for (const auto &[size, name] : inputs[i].shape) {
      Shape actual = given[i]->getShape();
      size_t d = shapes[i].size();
      shapes[i].push_back(
          d < actual.size() ? actual[d]
          : size            ? *size
                 : chosen.emplace(name.empty() ? "?" : name, kDefaultSize)
                       .first->second);
    }
  return shapes;
}

namespace {

/// Each is tried in turn.
enum class Range { Wide, Positive, Ones, Zeros };

/// The standard's distributions differ between libraries, so none is used.
class Generator {
public:
  Generator(size_t position, Range range, Floats floats)
      : random(position), range(range), floats(floats) {}

  Array generate(const Signature::Parameter &input, const Sizes &shape,
                 std::optional<int64_t> indexLimit) {
    Array array(reference::getScalarType(*input.type), shape);
    reference::ScalarType type = array.getType();
    auto [low, high] = type.format ? std::pair<int64_t, int64_t>()
                                   : getIntegerRange(input, indexLimit);
    for (int64_t offset = 0; offset < array.getCount(); ++offset)
      array.set(offset, type.format ? Scalar::ofReal(drawFloat(*type.format))
                                    : Scalar::ofInteger(
                                          type.wrap(drawInteger(low, high))));
    return array;
  }

private:
  int64_t drawInteger(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  }

  double drawFloat(const reference::FloatFormat &format) {
    if (format.fractionBits == 0)
      return std::ldexp(1.0, static_cast<int>(drawInteger(-3, 3)));
    double value = 0;
    if (floats == Floats::Whole)
      value =
          static_cast<double>(drawInteger(1, 2) * (2 * drawInteger(0, 1) - 1));
    else
      for (int term = 0; term < 3; ++term)
        value += static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63;
    return format.round(range == Range::Wide ? value : std::abs(value));
  }

  /// Narrow integers are data, and wide ones are more often indices or counts.
  std::pair<int64_t, int64_t>
  getIntegerRange(const Signature::Parameter &input,
                  std::optional<int64_t> indexLimit) const {
    int64_t bits = input.type->bits;
    if (range == Range::Zeros)
      return {0, 0};
    if (range == Range::Ones && (bits >= 32 || input.type->name == "bool"))
      return {1, 1};
    if (indexLimit)
      return {0, std::clamp<int64_t>(*indexLimit, 1,
                                     int64_t{1}
                                         << (std::min<int64_t>(bits, 32) - 1)) -
                     1};
    if (bits < 32)
      return {0, (1 << bits) - 1};
    if (range == Range::Positive ||
        absl::StrContains(absl::AsciiStrToLower(input.name), "mask"))
      return {0, 1};
    return {input.type->name.starts_with('u') ? 0 : -100, 100};
  }

  std::mt19937_64 random;
  Range range;
  Floats floats;
};

} // namespace

/// 0 for an error, 1 for an output that is mostly NaN, and otherwise 2.
static int rate(const reference::Evaluation &evaluation) {
  for (const Array &output : evaluation.outputs) {
    int64_t nans = 0;
    for (int64_t offset = 0; offset < output.getCount(); ++offset)
      nans += std::isnan(output.get(offset).real);
    if (nans > output.getCount() / 4)
      return 1;
  }
  return evaluation.status.ok() ? 2 : 0;
}

absl::StatusOr<std::unique_ptr<Trial>>
Trial::create(const reference::Model &model, std::span<Tensor *const> given,
              const Dimensions &dimensions, Floats floats) {
  const Signature &signature = model.getSignature();
  ABSL_ASSIGN_OR_RETURN(std::vector<Sizes> shapes,
                        chooseShapes(signature, given, dimensions));
  std::unique_ptr<Trial> best;
  int bestRating = -1;
  for (Range range :
       {Range::Wide, Range::Positive, Range::Ones, Range::Zeros}) {
    auto trial = std::make_unique<Trial>();
    trial->inputs.assign(given.begin(), given.end());
    trial->arrays.resize(given.size());
    trial->tensors.resize(given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i]->hasValue())
        continue;
      const Signature::Parameter &input = signature.getInputs()[i];
      try {
        trial->arrays[i] =
            Generator(i, range, floats)
                .generate(input, shapes[i], model.guessIndexLimit(i, shapes));
      } catch (const reference::Refusal &refusal) {
        return absl::InvalidArgumentError(
            absl::StrCat(signature.describeInput(i), ": ", refusal.message));
      }
      trial->tensors[i] = trial->arrays[i].lend(*input.type);
      trial->inputs[i] = &trial->tensors[i];
    }
    ABSL_RETURN_IF_ERROR(signature.check(trial->inputs));
    if (int rating = rate(
            trial->expectation.emplace(model, trial->inputs).getEvaluation());
        rating > bestRating) {
      best = std::move(trial);
      bestRating = rating;
    }
    if (bestRating == 2 || std::ranges::all_of(given, &Tensor::hasValue))
      break;
  }
  return best;
}

} // namespace tercet::check
