#include "compiler/codegen/Alignment.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"
#include "compiler/schedule/Passes.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_PROVELAUNCHALIGNMENT
#include "compiler/schedule/Passes.h.inc"

namespace {

struct ProveLaunchAlignment
    : impl::ProveLaunchAlignmentBase<ProveLaunchAlignment> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    Operation *host = symbols.lookup(kEntryName);
    AlignmentAnalysis analysis(host);
    host->walk([&](LaunchOp launch) {
      Operation *kernel = symbols.lookup(launch.getKernel());
      auto record = [&](StringRef name, ValueRange values) {
        auto earlier = kernel->getAttrOfType<DenseI64ArrayAttr>(name);
        SmallVector<int64_t> multiples;
        for (auto [position, value] : llvm::enumerate(values))
          multiples.push_back(
              std::min(analysis.getMultiple(value),
                       earlier ? earlier[position] : INT64_MAX));
        kernel->setAttr(name, DenseI64ArrayAttr::get(&getContext(), multiples));
      };
      record(kBufferAlignmentsAttr, launch.getBuffers());
      record(kWordMultiplesAttr, launch.getScalars());
    });
  }
};

} // namespace
} // namespace tercet
