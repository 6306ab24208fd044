#include "conformance/bundle/Recording.h"

#include "formats/TensorFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <fstream>
#include <nlohmann/json.hpp>

using nlohmann::json;
using std::filesystem::path;
using tercet::reference::Array;
using tercet::reference::Scalar;

namespace tercet::conformance {
namespace {

constexpr char kIndex[] = "call.json";

/// A row of an `f64` tensor: all of a scalar but its value.
struct Bound {
  static constexpr int64_t kColumns = 4;

  double low, high, mayBeNaN, state;
};

/// None if every element is exact.
std::vector<Bound> listBounds(const Array &array) {
  std::vector<Bound> bounds;
  bool isExact = true;
  for (int64_t offset = 0; offset < array.getCount(); ++offset) {
    Scalar value = array.get(offset);
    isExact &= value.isExact();
    bounds.push_back({value.low, value.high,
                      static_cast<double>(value.mayBeNaN),
                      static_cast<double>(value.state)});
  }
  return isExact ? std::vector<Bound>() : bounds;
}

absl::StatusOr<Array> join(const Tensor &values, const Tensor &table) {
  std::vector<Bound> bounds(table.getContents().size / sizeof(Bound));
  Array plain = Array::borrow(values),
        joined(plain.getType(), plain.getShape());
  if (table.getContents().size != bounds.size() * sizeof(Bound) ||
      (!bounds.empty() && std::ssize(bounds) != plain.getCount()))
    return absl::DataLossError("an output's bounds do not fit it");
  ABSL_RETURN_IF_ERROR(table.copyToHost(bounds.data()));
  for (int64_t offset = 0; offset < plain.getCount(); ++offset) {
    Scalar value = plain.get(offset);
    if (!bounds.empty()) {
      auto [low, high, mayBeNaN, state] = bounds[offset];
      value = {value.integer, value.real,
               low,           high,
               mayBeNaN != 0, static_cast<reference::State>(state)};
    }
    joined.set(offset, value);
  }
  return joined;
}

} // namespace

absl::Status RecordedCall::write(const path &directory,
                                 const Signature &signature,
                                 std::span<Tensor *const> inputs,
                                 reference::Evaluation expected) {
  std::filesystem::create_directories(directory);
  json index = {{"inputs", json::array()},
                {"outputs", json::array()},
                {"bounds", json::array()},
                {"code", expected.status.code()},
                {"message", expected.status.message()},
                {"may_fail", expected.mayFail},
                {"may_diverge", expected.mayDiverge}};
  absl::Status status;
  auto save = [&](const char *kind, const Tensor &tensor) {
    std::string name = absl::StrCat(
        kind, index[kind].size(), formats::getFileExtension(tensor.getType()));
    index[kind].push_back(name);
    status.Update(formats::writeTensorFile(directory / name, tensor, "value"));
  };
  for (const Tensor *input : inputs)
    save("inputs", *input);
  for (const Array &output : expected.outputs) {
    std::vector<Bound> bounds = listBounds(output);
    ABSL_ASSIGN_OR_RETURN(
        Tensor table,
        Tensor::borrow(*findElementType("f64"),
                       std::array{std::ssize(bounds), Bound::kColumns},
                       bounds.data(), bounds.size() * sizeof(Bound)));
    save("bounds", table);
  }
  for (const Tensor &output : expected.lendOutputs(signature))
    save("outputs", output);
  if (!(std::ofstream(directory / kIndex) << index << std::flush))
    return absl::ErrnoToStatus(errno,
                               "cannot write " + (directory / kIndex).string());
  return status;
}

absl::StatusOr<RecordedCall> RecordedCall::read(const path &directory) try {
  json index = json::parse(std::ifstream(directory / kIndex));
  auto load = [&](const char *kind, size_t position) {
    return formats::readTensorFile(
        directory / index.at(kind).at(position).get<std::string>(), "");
  };
  RecordedCall call{
      .expected = {.status = {index.at("code").get<absl::StatusCode>(),
                              index.at("message").get<std::string>()},
                   .mayFail = index.at("may_fail"),
                   .mayDiverge = index.at("may_diverge")}};
  for (size_t i = 0; i < index.at("inputs").size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(call.inputs.emplace_back(), load("inputs", i));
  }
  for (size_t i = 0; i < index.at("outputs").size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(formats::HostTensor values, load("outputs", i));
    ABSL_ASSIGN_OR_RETURN(formats::HostTensor bounds, load("bounds", i));
    ABSL_ASSIGN_OR_RETURN(call.expected.outputs.emplace_back(),
                          join(values.tensor, bounds.tensor));
  }
  return call;
} catch (const json::exception &error) {
  return absl::DataLossError(
      absl::StrCat((directory / kIndex).string(), ": ", error.what()));
}

} // namespace tercet::conformance
