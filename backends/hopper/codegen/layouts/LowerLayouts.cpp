#include "backends/hopper/codegen/layouts/Addresses.h"
#include "backends/hopper/codegen/layouts/Passes.h"
#include "backends/hopper/codegen/layouts/Registers.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace tercet::hopper {
#define GEN_PASS_DEF_LOWERLAYOUTS
#include "backends/hopper/codegen/layouts/Passes.h.inc"

namespace {

using gpu::LinearMap;

int64_t getWidth(Value tile) {
  return getElementTypeOrSelf(tile).getIntOrFloatBitWidth();
}

/// Each register must hold consecutive elements of a row.
Value lower(Registers &registers, ConvertLayoutOp op) {
  Builder &b = registers.b;
  Value source = op.getSource();
  LayoutAttr layout = LayoutAttr::of(source);
  int64_t bits = getWidth(source);
  LinearMap slots =
      layOutBoxes(op.getType().getDimSize(0), op.getType().getDimSize(1), bits);
  SlotAccesses stores(b, op.getScratch(), bits,
                      slots.after(layout.getPlaceMap()),
                      slots.after(layout.getThreadMap()));
  synchronizeWarp(b);
  for (int64_t first = 0; first < layout.getPlaceMap().countInputs();
       first += stores.getRun()) {
    Values words;
    for (int64_t place = 0; place < stores.getRun(); place += 32 / bits)
      words.push_back(registers.getWord(source, first + place));
    stores.store(first, words);
  }
  synchronizeWarp(b);
  return b.create<ReadOp>(op.getType(), op.getScratch(), bits,
                          slots.getBases());
}

Value lower(Registers &registers, FragmentOp op) {
  Builder &b = registers.b;
  Value source = op.getSource();
  LayoutAttr layout = LayoutAttr::of(source);
  int64_t bits = getWidth(source),
          lastColumn = op.getSource().getType().getDimSize(1) - 1;
  Values words;
  for (int64_t i = 0; i < op.getType().getNumElements(); ++i) {
    int64_t place = static_cast<int64_t>(op.getFirst()) + i * 32 / bits;
    Bits word(b, registers.getWord(source, place));
    if (op.getLimit()) {
      Bits column = (evaluate(layout.getThreadMap(), getThreadId(b)) ^
                     layout.getPlaceMap()(place)) &
                    lastColumn;
      Bits kept = (column.max(Value(op.getLimit())) - Value(column)) * bits;
      // A shift by 32 or more gives 0.
      word = word &
             Value(compute(b, "shl.b32", Values{toInt32(b, -1), kept}) ^ -1);
    }
    words.push_back(word);
  }
  return b.create<vector::FromElementsOp>(op.getType(), words);
}

Value lower(Registers &registers, ExtractOp op) {
  return registers.getElement(op.getSource(),
                              static_cast<int64_t>(op.getPlace()));
}

struct LowerLayouts : impl::LowerLayoutsBase<LowerLayouts> {
  void runOnOperation() override {
    Builder b(getOperation().getLoc(), &getContext());
    Registers registers(b);
    getOperation().walk([&](Operation *operation) {
      TypeSwitch<Operation *>(operation)
          .Case<ConvertLayoutOp, ExtractOp, FragmentOp>([&](auto op) {
            b.setInsertionPoint(op);
            op.replaceAllUsesWith(lower(registers, op));
            op.erase();
          });
    });
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
              op->use_empty())
            op->erase();
        });
  }
};

} // namespace
} // namespace tercet::hopper
