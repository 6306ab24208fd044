#include "reference/layers/Anchors.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tercet::check {
namespace {

using reference::Array;
using Floats = std::vector<float>;

TEST(SampleOrder, GivesTheEdgesFirstAndThenEachElementOnce) {
  SampleOrder order({5, 1, 12}, 3);
  std::vector<int64_t> offsets;
  while (std::optional<int64_t> offset = order.next())
    offsets.push_back(*offset);
  EXPECT_EQ(offsets[0], 0);
  EXPECT_EQ(offsets[1], 59);
  for (int64_t edge : std::span(offsets).first(order.countEdges()))
    EXPECT_TRUE(edge < 12 || edge >= 48 || edge % 12 == 0 || edge % 12 == 11);
  llvm::sort(offsets);
  EXPECT_TRUE(llvm::equal(offsets, llvm::seq<int64_t>(60)));
}

/// Stands in for kernels that computed `exp(x)` and its negation. A faulty
/// graph pass leaves kernels that are each right, and that compute something
/// else.
ModelComparison compare(float error, bool isChannelsLast) {
  std::string path = testing::TempDir() + "model.mlir";
  std::ofstream(path) << R"(
    !t = tensor<1x2x3xf32>
    func.func @main(%x: !t) -> !t {
      %e = linalg.exp ins(%x : !t) outs(%x : !t) -> !t
      %y = linalg.negf ins(%e : !t) outs(%x : !t) -> !t
      return %y : !t
    })";
  reference::Model model = *reference::Model::load(path, {});
  Floats x = {1, 2, 3, 4, 5, 6}, e(6), y(6);
  for (int i = 0; i < 6; ++i) {
    y[i] = -std::exp(x[i]) - (i == 4 ? error : 0);
    e[isChannelsLast ? i % 3 * 2 + i / 3 : i] = -y[i];
  }
  auto lend = [](Floats &values) {
    return *Tensor::borrow(*findElementType("f32"), reference::Sizes{1, 2, 3},
                           values.data(), values.size() * sizeof(float));
  };
  Tensor input = lend(x);
  std::array results = {Array::borrow(lend(e)), Array::borrow(lend(y))};
  return compareWithModel(model, std::array{&input}, results, {&results[1], 1});
}

TEST(Anchors, AreFoundInEitherLayout) {
  for (bool isChannelsLast : {false, true}) {
    ModelComparison comparison = compare(0, isChannelsLast);
    EXPECT_EQ(comparison.anchored, 2);
    EXPECT_EQ(comparison.outputs.at(0).finding.verdict, Verdict::Bounded);
  }
}

TEST(Anchors, DoNotHideKernelsThatComputeAnotherModel) {
  ModelComparison comparison = compare(0.01F, /*isChannelsLast=*/false);
  EXPECT_EQ(comparison.anchored, 0);
  const Finding &finding = comparison.outputs.at(0).finding;
  EXPECT_EQ(finding.verdict, Verdict::Mismatch);
  EXPECT_TRUE(finding.detail.starts_with("at [0, 1, 1]")) << finding.detail;
}

} // namespace
} // namespace tercet::check
