#include "reference/check/Inputs.h"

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
             Dimensions chosen, int64_t defaultSize, Dimensions &defaults) {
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
      std::string key = name.empty() ? "?" : name;
      if (d >= actual.size() && !size &&
          chosen.emplace(key, defaultSize).second)
        defaults[key] = defaultSize;
      shapes[i].push_back(d < actual.size() ? actual[d]
                          : size            ? *size
                                            : chosen[key]);
    }
  return shapes;
}

namespace {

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

Rating rate(const absl::Status &status, std::span<const Array> outputs) {
  if (!status.ok())
    return Rating::Fails;
  for (const Array &output : outputs) {
    int64_t nans = 0;
    for (int64_t offset = 0; offset < output.getCount(); ++offset)
      nans += std::isnan(output.get(offset).real);
    if (nans > output.getCount() / 4)
      return Rating::MostlyNaN;
  }
  return Rating::Good;
}

absl::StatusOr<FullInputs> FullInputs::generate(const Wanted &wanted,
                                                int64_t defaultSize,
                                                Floats floats, Range range) {
  const auto &[signature, given, dimensions, guessIndexLimit] = wanted;
  FullInputs full;
  ABSL_ASSIGN_OR_RETURN(
      std::vector<Sizes> shapes,
      chooseShapes(signature, given, dimensions, defaultSize, full.defaults));
  full.addresses.assign(given.begin(), given.end());
  full.arrays.resize(given.size());
  full.tensors.resize(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]->hasValue())
      continue;
    const Signature::Parameter &input = signature.getInputs()[i];
    try {
      full.arrays[i] =
          Generator(i, range, floats)
              .generate(input, shapes[i],
                        guessIndexLimit ? guessIndexLimit(i, shapes)
                                        : std::nullopt);
    } catch (const reference::Refusal &refusal) {
      return absl::InvalidArgumentError(
          absl::StrCat(signature.describeInput(i), ": ", refusal.message));
    }
    full.tensors[i] = full.arrays[i].lend(*input.type);
    full.addresses[i] = &full.tensors[i];
  }
  ABSL_RETURN_IF_ERROR(signature.check(full.addresses));
  return full;
}

absl::StatusOr<FullInputs> FullInputs::findSmallest(
    const Wanted &wanted,
    absl::FunctionRef<Rating(std::span<Tensor *const>)> attempt) {
  ABSL_ASSIGN_OR_RETURN(FullInputs best,
                        generate(wanted, 1, Floats::Random, Range::Wide));
  if (std::ranges::all_of(wanted.given, &Tensor::hasValue))
    return best;
  Rating bestRating = Rating::Fails;
  // Gives whether some range is good at these sizes, which are then the best.
  auto trySizes = [&](const Dimensions &sizes) {
    Wanted sized = wanted;
    sized.dimensions.insert(sizes.begin(), sizes.end());
    return std::ranges::any_of(kRanges, [&](Range range) {
      absl::StatusOr<FullInputs> full =
          generate(sized, 1, Floats::Random, range);
      Rating rating = full.ok() ? attempt(full->addresses) : Rating::Fails;
      if (rating > bestRating || rating == Rating::Good) {
        best = *std::move(full);
        best.defaults = sizes;
        bestRating = rating;
      }
      return rating == Rating::Good;
    });
  };

  const Dimensions ones = best.defaults;
  if (trySizes(ones) || ones.empty())
    return best;
  for (int64_t size : {2, 3, 4, 8, 16, 32, 64}) {
    // One dimension grows, or else all do and each then shrinks if it can.
    Dimensions all;
    for (const auto &[name, one] : ones) {
      Dimensions sizes = ones;
      all[name] = sizes[name] = size;
      if (trySizes(sizes))
        return best;
    }
    if (!trySizes(all))
      continue;
    for (const auto &[name, one] : ones) {
      Dimensions sizes = best.defaults;
      sizes[name] = one;
      trySizes(sizes);
    }
    break;
  }
  return best;
}

} // namespace tercet::check
