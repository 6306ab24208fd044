#include "backends/vulkan/codegen/HostSizes.h"

#include "backends/vulkan/abi/LaunchAbi.h"
#include "compiler/codegen/KernelInterface.h"

using namespace mlir;

namespace tercet::vulkan {

HostSizes::HostSizes(gpu::HostFunction &host, func::FuncOp kernel)
    : host(host), kernel(kernel) {
  Values tensors(kernel.getArguments());
  for (Operation &op : kernel.front())
    llvm::append_range(tensors, op.getResults());
  for (Value tensor : tensors)
    if (isa<TensorType>(tensor.getType()))
      for (Index size : host.scope.getView(tensor).sizes)
        if (!size.getConstant())
          sizes.insert(size);
  known[host.getDeviceWord()] = {1, 128};
}

Range HostSizes::get(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Range range;
  Operation *op = value.getDefiningOp();
  if (sizes.contains(value)) {
    range.least = 0;
  } else if (op && value.getType().isIndex()) {
    range = Range::infer(op, [&](Value operand) { return get(operand); });
    if (!isa<arith::MulIOp>(op) || range.least < 0 ||
        llvm::any_of(
            op->getOperands(),
            [&](Value factor) { return get(factor).most > kMaxSize; }))
      return known[value] = range;
  }
  if (range.least >= 0 && range.most > kMaxSize) {
    assumed.insert(value);
    range.most = kMaxSize;
  }
  return known[value] = range;
}

void HostSizes::assume(Value size) { assumed.insert(size); }

Index HostSizes::combineAssumed() {
  Builder &b = host.b;
  for (Value tensor : getBufferTensors(kernel))
    assume(product(b, host.scope.getView(tensor).sizes));
  Value all = Index(b, 0);
  for (Value size : assumed)
    all = b.createOrFold<arith::OrIOp>(all, size);
  return {b, all};
}

} // namespace tercet::vulkan
