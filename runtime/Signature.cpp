#include "runtime/Signature.h"

#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include <algorithm>
#include <map>

namespace tercet {

std::string Signature::Parameter::formatType() const {
  auto format = [](std::string *out, const artifact::Dimension &dimension) {
    if (dimension.size)
      absl::StrAppend(out, *dimension.size);
    else
      *out += dimension.name.empty() ? "?" : printable(dimension.name);
  };
  return absl::StrCat(type->name, "[", absl::StrJoin(shape, ", ", format), "]");
}

static absl::StatusOr<std::vector<Signature::Parameter>>
resolveTypes(const std::vector<artifact::Parameter> &parameters) {
  std::vector<Signature::Parameter> resolved;
  for (const artifact::Parameter &parameter : parameters) {
    const ElementType *type = findElementType(parameter.elementType);
    if (!type || parameter.shape.size() > kMaxTensorRank)
      return absl::FailedPreconditionError(absl::StrCat(
          quote(parameter.name), " has element type ",
          quote(parameter.elementType), " and rank ", parameter.shape.size(),
          ", which this runtime does not support; upgrade Tercet"));
    resolved.push_back({parameter, type});
  }
  return resolved;
}

absl::StatusOr<Signature>
Signature::create(const artifact::Contents &contents) {
  Signature signature;
  ABSL_ASSIGN_OR_RETURN(signature.inputs, resolveTypes(contents.inputs));
  ABSL_ASSIGN_OR_RETURN(signature.outputs, resolveTypes(contents.outputs));
  std::map<std::string_view, Place> firstPlaces;
  for (size_t i = 0; i < contents.inputs.size(); ++i) {
    for (size_t d = 0; d < contents.inputs[i].shape.size(); ++d) {
      const artifact::Dimension &dimension = contents.inputs[i].shape[d];
      if (dimension.size || dimension.name.empty())
        continue;
      auto [first, isNew] = firstPlaces.emplace(dimension.name, Place{i, d});
      if (!isNew)
        signature.equalities.push_back({first->second, {i, d}});
    }
  }
  return signature;
}

Signature Signature::expandShards() const {
  auto expand = [](const Parameter &whole, std::vector<Parameter> &to) {
    for (size_t i = 0; i < whole.countShards(); ++i) {
      Parameter &shard = to.emplace_back(whole);
      shard.device = whole.parts.empty() ? whole.device : whole.devices[i];
      shard.shape.assign(whole.shape.size(), {});
      shard.parts.clear();
      shard.devices.clear();
    }
  };
  Signature expanded;
  std::vector<int64_t> firsts;
  for (const Parameter &output : outputs) {
    firsts.push_back(std::ssize(expanded.outputs));
    expand(output, expanded.outputs);
  }
  for (const Parameter &input : inputs) {
    size_t first = expanded.inputs.size();
    expand(input, expanded.inputs);
    for (size_t i = 0; input.donatedTo && i < input.countShards(); ++i)
      expanded.inputs[first + i].donatedTo =
          firsts[*input.donatedTo] + static_cast<int64_t>(i);
  }
  return expanded;
}

bool Signature::hasShards() const {
  auto isSharded = [](const Parameter &each) { return !each.parts.empty(); };
  return std::ranges::any_of(inputs, isSharded) ||
         std::ranges::any_of(outputs, isSharded);
}

absl::StatusOr<size_t>
Signature::findInput(std::string_view nameOrPosition) const {
  for (size_t i = 0; i < inputs.size(); ++i)
    if (!nameOrPosition.empty() && inputs[i].name == nameOrPosition)
      return i;
  size_t position = 0;
  if (absl::SimpleAtoi(nameOrPosition, &position) && position < inputs.size())
    return position;
  std::vector<std::string> known;
  known.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    known.push_back(describeInput(i));
  return absl::NotFoundError(absl::StrCat(
      "the program has no input ", quote(nameOrPosition), "; it takes ",
      known.empty() ? "none" : absl::StrJoin(known, ", ")));
}

std::string Signature::describeInput(size_t position) const {
  const std::string &name = inputs[position].name;
  return name.empty() ? absl::StrCat("input ", position)
                      : "input " + quote(name);
}

absl::Status Signature::checkPresent(std::span<Tensor *const> given) const {
  if (given.size() > inputs.size())
    return absl::InvalidArgumentError(absl::StrCat(
        "expected ", inputs.size(), " inputs, got ", given.size()));
  std::vector<std::string> missing;
  for (size_t i = 0; i < inputs.size(); ++i)
    if (i >= given.size() || !given[i] || !given[i]->hasValue())
      missing.push_back(
          absl::StrCat(describeInput(i), " (", inputs[i].formatType(), ")"));
  if (missing.empty())
    return absl::OkStatus();
  return absl::InvalidArgumentError("missing " + absl::StrJoin(missing, ", "));
}

absl::Status Signature::checkType(size_t position, const Tensor &given) const {
  const Parameter &expected = inputs[position];
  Shape shape = given.getShape();
  auto mismatch = [&](const auto &...what) {
    return absl::InvalidArgumentError(
        absl::StrCat(describeInput(position), " has the wrong ", what...,
                     ": expected ", expected.formatType(), ", got ",
                     given.getType().name, formatShape(shape)));
  };
  if (&given.getType() != expected.type)
    return mismatch("element type");
  if (shape.size() != expected.shape.size())
    return mismatch("rank (", shape.size(), ", not ", expected.shape.size(),
                    ")");
  for (size_t d = 0; d < shape.size(); ++d)
    if (expected.shape[d].size.value_or(shape[d]) != shape[d])
      return mismatch("size in dimension ", d);
  return absl::OkStatus();
}

absl::Status Signature::check(std::span<Tensor *const> given) const {
  ABSL_RETURN_IF_ERROR(checkPresent(given));
  for (size_t i = 0; i < inputs.size(); ++i)
    ABSL_RETURN_IF_ERROR(checkType(i, *given[i]));
  auto getSize = [&](Place place) {
    return given[place.input]->getShape()[place.dimension];
  };
  for (auto [first, other] : equalities)
    if (getSize(first) != getSize(other))
      return absl::InvalidArgumentError(absl::StrCat(
          "inputs disagree on dimension ",
          quote(inputs[first.input].shape[first.dimension].name), ": expected ",
          getSize(first), " as in dimension ", first.dimension, " of ",
          describeInput(first.input), ", got ", getSize(other),
          " in dimension ", other.dimension, " of ", describeInput(other.input),
          "; if an ONNX model gives one name to sizes that may differ, compile "
          "it with --free-dim ",
          quote(inputs[first.input].shape[first.dimension].name)));
  return absl::OkStatus();
}

} // namespace tercet
