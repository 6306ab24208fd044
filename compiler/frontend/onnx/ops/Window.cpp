#include "compiler/frontend/onnx/ops/Window.h"

#include "compiler/frontend/builder/Views.h"

using namespace mlir;

namespace tercet::frontend {

FailureOr<std::vector<int64_t>> getWindowInts(Builder &builder,
                                              const Node &node, StringRef name,
                                              size_t count, int64_t least) {
  std::vector<int64_t> values = node.getInts(name, std::vector(count, least));
  if (values.size() != count)
    return builder.error() << name << " has " << values.size()
                           << " entries; expected " << count;
  for (int64_t value : values)
    if (value < least || value > INT32_MAX)
      return builder.error() << name << " holds " << value << "; expected "
                             << least << " to " << INT32_MAX;
  return values;
}

FailureOr<StringRef> getAutoPad(Builder &builder, const Node &node) {
  return getChoice(builder, node, "auto_pad",
                   {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

FailureOr<Window> Window::read(Builder &builder, const Node &node,
                               ArrayRef<Expr> kernel) {
  size_t rank = kernel.size();
  auto strides = getWindowInts(builder, node, "strides", rank, 1);
  auto dilations = getWindowInts(builder, node, "dilations", rank, 1);
  auto pads = getWindowInts(builder, node, "pads", 2 * rank, 0);
  FailureOr<StringRef> autoPad = getAutoPad(builder, node);
  if (failed(strides) || failed(dilations) || failed(pads) || failed(autoPad))
    return failure();

  constexpr StringRef kTooWide =
      "the window spans {} elements but the padded input has only {}";
  Window window{
      .kernel = Exprs(kernel), .strides = *strides, .dilations = *dilations};
  for (size_t i = 0; i < rank; ++i) {
    const Expr &size = node[0].shape[2 + i];
    int64_t stride = window.strides[i];
    Expr span = (kernel[i] - 1) * window.dilations[i] + 1;
    Expr before, after, output;
    if (autoPad->starts_with("SAME")) {
      output = ceilDiv(size, stride);
      Expr total = max((output - 1) * stride + span - size, 0);
      before = floorDiv(total + (*autoPad == "SAME_LOWER"), 2);
      after = total - before;
    } else {
      bool isExplicit = *autoPad == "NOTSET";
      before = isExplicit ? (*pads)[i] : 0;
      after = isExplicit ? (*pads)[rank + i] : 0;
      Expr slack = size + before + after - span;
      output = floorDiv(slack, stride) + 1;
      if (isExplicit && node.getInt("ceil_mode", 0)) {
        // The last window is dropped if it starts in the padding.
        output = ceilDiv(slack, stride) + 1;
        output = output - lessEqual(size + before, (output - 1) * stride);
      }
    }
    // Only an empty image may give an empty result.
    if (failed(builder.sizes.require(lessEqual(1, kernel[i]),
                                     "the kernel has a size of 0")) ||
        failed(builder.sizes.require(lessEqual(0, output), kTooWide,
                                     {span, size + before + after})) ||
        failed(builder.sizes.require(either(less(0, output), equal(size, 0)),
                                     kTooWide, {span, size + before + after})))
      return failure();
    window.output.push_back(builder.sizes.settle(output));
    window.padBefore.push_back(before);
    window.padAfter.push_back(after);
  }
  return window;
}

Tensor Window::padInput(Builder &builder, const Tensor &input,
                        const Scalar &value) const {
  Exprs before{0, 0}, after{0, 0};
  for (size_t i = 0; i < kernel.size(); ++i) {
    Expr end =
        (output[i] - 1) * strides[i] + (kernel[i] - 1) * dilations[i] + 1;
    before.push_back(padBefore[i]);
    after.push_back(max(padAfter[i], end - padBefore[i] - input.shape[2 + i]));
  }
  return pad(builder, input, before, after, value);
}

void Window::appendIndices(Access &input, unsigned outputLoop,
                           unsigned kernelLoop) const {
  MLIRContext *context = input.tensor.type.getContext();
  for (auto [stride, dilation] : llvm::zip_equal(strides, dilations))
    input.indices.push_back(getAffineDimExpr(outputLoop++, context) * stride +
                            getAffineDimExpr(kernelLoop++, context) * dilation);
}

} // namespace tercet::frontend
