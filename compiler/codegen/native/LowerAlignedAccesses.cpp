#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/native/Passes.h"
#include "compiler/ir/Index.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_LOWERALIGNEDACCESSES
#include "compiler/codegen/native/Passes.h.inc"

namespace {

Value getAddress(Builder &b, const LLVMTypeConverter &converter,
                 const VectorAccess &access) {
  auto convert = [&](Value value) {
    return b
        .create<UnrealizedConversionCastOp>(
            converter.convertType(value.getType()), value)
        .getResult(0);
  };
  Value descriptor = convert(access.memref);
  return LLVM::getStridedElementPtr(
      b, b.getLoc(), converter, cast<MemRefType>(access.memref.getType()),
      descriptor, llvm::map_to_vector(access.indices, convert));
}

struct LowerAlignedAccesses
    : impl::LowerAlignedAccessesBase<LowerAlignedAccesses> {
  void runOnOperation() override {
    LLVMTypeConverter converter(&getContext());
    auto isNative = [&](Type type) {
      return !isa<VectorType>(type) || converter.convertType(type) == type;
    };
    // Translation to LLVM would warn of these, which have done their work.
    getOperation().walk([](FunctionOpInterface function) {
      for (unsigned i = 0; i < function.getNumArguments(); ++i)
        for (StringRef name : {kAlignmentAttr, kMultipleAttr})
          function.removeArgAttr(i, name);
    });
    getOperation().walk([&](Operation *op) {
      std::optional<VectorAccess> access = VectorAccess::match(op);
      auto stated =
          access ? op->getAttrOfType<IntegerAttr>(kAlignmentAttr) : nullptr;
      if (!stated || !llvm::all_of(op->getOperandTypes(), isNative) ||
          !llvm::all_of(op->getResultTypes(), isNative))
        return;
      Builder b(op->getLoc(), op);
      Value address = getAddress(b, converter, *access);
      auto bytes = static_cast<uint32_t>(stated.getInt());
      IRRewriter(b).replaceOp(
          op,
          TypeSwitch<Operation *, Operation *>(op)
              .Case([&](vector::LoadOp load) {
                return b.create<LLVM::LoadOp>(load.getType(), address, bytes,
                                              /*isVolatile=*/false,
                                              load.getNontemporal());
              })
              .Case([&](vector::StoreOp store) {
                return b.create<LLVM::StoreOp>(store.getValueToStore(), address,
                                               bytes, /*isVolatile=*/false,
                                               store.getNontemporal());
              })
              .Case([&](vector::MaskedLoadOp load) {
                return b.create<LLVM::MaskedLoadOp>(load.getType(), address,
                                                    load.getMask(),
                                                    load.getPassThru(), bytes);
              })
              .Case([&](vector::MaskedStoreOp store) {
                return b.create<LLVM::MaskedStoreOp>(
                    store.getValueToStore(), address, store.getMask(), bytes);
              }));
    });
  }
};

} // namespace
} // namespace tercet
