#include "backends/hopper/codegen/Ptx.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::hopper {

static const char *getConstraint(Type type) {
  return type.isInteger(1)    ? "b"
         : type.isInteger(16) ? "h"
         : type.isInteger(32) ? "r"
         : type.isF32()       ? "f"
                              : "l";
}

static Values emitAsm(Builder &b, const Twine &text, ValueRange operands,
                      TypeRange results, size_t updated, bool hasEffects) {
  SmallVector<std::string> constraints;
  for (Type type : results)
    constraints.push_back(std::string("=") + getConstraint(type));
  for (auto [position, operand] : llvm::enumerate(operands))
    constraints.push_back(position < updated
                              ? std::to_string(position)
                              : getConstraint(operand.getType()));
  if (hasEffects)
    constraints.emplace_back("~{memory}");
  Type type;
  if (!results.empty())
    type = results.size() == 1 ? results[0]
                               : LLVM::LLVMStructType::getLiteral(
                                     b.getContext(), llvm::to_vector(results));
  auto op = b.create<LLVM::InlineAsmOp>(
      type, operands, text.str(), llvm::join(constraints, ","), hasEffects,
      /*is_align_stack=*/false, LLVM::tailcallkind::TailCallKind::None,
      LLVM::AsmDialectAttr(), ArrayAttr());
  if (results.size() <= 1)
    return op.getResults();
  Values fields;
  for (int64_t field = 0; field < std::ssize(results); ++field)
    fields.push_back(b.create<LLVM::ExtractValueOp>(op.getRes(), field));
  return fields;
}

Values emitPtx(Builder &b, const Twine &text, ValueRange operands,
               TypeRange results) {
  return emitAsm(b, text, operands, results, 0, /*hasEffects=*/true);
}

Values emitUpdate(Builder &b, const Twine &text, ValueRange updated,
                  ValueRange operands) {
  Values all(updated);
  llvm::append_range(all, operands);
  return emitAsm(b, text, all, updated.getTypes(), updated.size(),
                 /*hasEffects=*/true);
}

std::string listOperands(size_t first, size_t count) {
  std::string text;
  for (size_t number = first; number < first + count; ++number)
    text += (number == first ? "{$" : ", $") + std::to_string(number);
  return text + "}";
}

Bits compute(Builder &b, const Twine &opcode, ValueRange operands,
             const Twine &rest) {
  std::string list = listOperands(0, operands.size() + 1);
  return {b, emitAsm(b, opcode + " " + StringRef(list).trim("{}") + rest + ";",
                     operands, b.getI32Type(), 0, /*hasEffects=*/false)[0]};
}

Bits toInt32(Builder &b, Index::Operand number) {
  return {b, b.createOrFold<arith::IndexCastOp>(b.getI32Type(),
                                                Value(Index(b, number)))};
}

Index toIndex(Builder &b, Bits number) {
  return {b, Value(b.create<arith::IndexCastUIOp>(b.getIndexType(),
                                                  Value(number)))};
}

Bits getThreadId(Builder &b) {
  return {b, b.create<NVVM::ThreadIdXOp>(b.getI32Type())};
}

Bits getBlockId(Builder &b) {
  return {b, b.create<NVVM::BlockIdXOp>(b.getI32Type())};
}

static Bits shuffle(Builder &b, NVVM::ShflKind kind, Value word, int64_t lane) {
  return {b, b.create<NVVM::ShflOp>(b.getI32Type(), toInt32(b, -1), word,
                                    toInt32(b, lane), toInt32(b, 31), kind,
                                    UnitAttr())};
}

Bits exchangeWith(Builder &b, Value word, int64_t laneMask) {
  return shuffle(b, NVVM::ShflKind::bfly, word, laneMask);
}

Bits broadcastInWarp(Builder &b, Value word) {
  return shuffle(b, NVVM::ShflKind::idx, word, 0);
}

Value electInWarp(Builder &b) {
  return emitPtx(b, "elect.sync _|$0, 0xffffffff;", {}, b.getI1Type())[0];
}

void synchronizeWarp(Builder &b) { emitPtx(b, "bar.warp.sync 0xffffffff;"); }

void synchronizeCluster(Builder &b) {
  emitPtx(b, "barrier.cluster.arrive;\n\tbarrier.cluster.wait;");
}

static std::string spellAccess(int64_t bytes) {
  return bytes > 4 ? ".v" + std::to_string(bytes / 4) + ".b32 "
                   : ".u" + std::to_string(bytes * 8) + " ";
}

static std::string spellWords(size_t first, size_t count) {
  return count == 1 ? "$" + std::to_string(first) : listOperands(first, count);
}

static Index getPointer(Builder &b, Value memref) {
  return {b, Value(b.create<memref::ExtractAlignedPointerAsIndexOp>(memref))};
}

Bits getSharedAddress(Builder &b, Value memref) {
  return toInt32(b, getPointer(b, memref));
}

Bits getGlobalAddress(Builder &b, Value memref) {
  Value pointer = b.create<arith::IndexCastOp>(b.getI64Type(),
                                               Value(getPointer(b, memref)));
  return {b,
          emitPtx(b, "cvta.to.global.u64 $0, $1;", pointer, b.getI64Type())[0]};
}

Values loadWords(Builder &b, Bits address, int64_t offset, int64_t bytes) {
  SmallVector<Type> words(llvm::divideCeil(bytes, 4), b.getI32Type());
  return emitPtx(b,
                 (address.getWidth() == 64 ? "ld.global.nc" : "ld.shared") +
                     spellAccess(bytes) + spellWords(0, words.size()) + ", [$" +
                     Twine(words.size()) + "+" + Twine(offset) + "];",
                 Value(address), words);
}

void storeShared(Builder &b, Bits address, ValueRange words, int64_t bytes) {
  Values operands = {address};
  llvm::append_range(operands, words);
  emitPtx(b,
          "st.shared" + spellAccess(bytes) + "[$0], " +
              spellWords(1, words.size()) + ";",
          operands);
}

void arriveExpecting(Builder &b, Bits mbarrier, Bits bytes) {
  emitPtx(b, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;",
          Values{mbarrier, bytes});
}

void copyInBulk(Builder &b, Bits to, Bits from, int64_t bytes, Bits mbarrier) {
  emitPtx(b,
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
          "[$0], [$1], " +
              Twine(bytes) + ", [$2];",
          Values{to, from, mbarrier});
}

void waitForPhase(Builder &b, Bits mbarrier, Bits parity) {
  emitPtx(b,
          "{\n\t.reg .pred over;\nwaiting:\n"
          "\tmbarrier.try_wait.parity.shared::cta.b64 over, [$0], $1;\n"
          "\t@!over bra waiting;\n\t}",
          Values{mbarrier, parity});
}

} // namespace tercet::hopper
