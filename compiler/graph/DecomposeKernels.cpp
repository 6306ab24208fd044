#include "compiler/graph/Passes.h"
#include "compiler/graph/Wrap.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_DECOMPOSEKERNELS
#include "compiler/graph/Passes.h.inc"

namespace {

struct DecomposeKernels : impl::DecomposeKernelsBase<DecomposeKernels> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([](AttentionOp op) { inlineRegion(op); });
    if (contractions)
      getOperation().walk([](ContractionOp op) {
        auto members = llvm::to_vector_of<Operation *>(getGenerics(op));
        inlineRegion(op);
        wrap<ReductionOp>(members);
      });
  }
};

} // namespace
} // namespace tercet
