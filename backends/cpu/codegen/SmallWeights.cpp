#include "backends/cpu/codegen/SmallWeights.h"

#include "backends/cpu/codegen/Floats.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::cpu {

/// 255 times this is the most that 16 bits hold.
constexpr int64_t kLargestSum = 128;
/// The search is repaid sooner where the other parts take the form `split`.
constexpr Threshold kLeastRows{"rows that repay a search for small weights", 24,
                               2};
constexpr int64_t kLeastRowsIfSplit = 3;

SmallWeights::SmallWeights(DotOperands &operands, int64_t lanes)
    : operands(operands), b(operands.b), lanes(lanes),
      flags(operands.matmul.task.allocateScratch(
          b.getI8Type(), operands.padded / Matmul::kMaxSpan)) {}

void SmallWeights::find(Index start, Index rows) {
  Value searches = Index(b, operands.matmul.matmul.dotForm == "split"
                                ? kLeastRowsIfSplit
                                : kLeastRows.get(b.getContext())) <= rows;
  forRange(b, 0, operands.padded, Matmul::kMaxSpan, [&](Index k) {
    Value isSmall = branch(
        b, searches, b.getI1Type(), [&] { return Values{test(start + k)}; },
        [&] { return Values{flag(b, false)}; })[0];
    b.create<memref::StoreOp>(Bits(b, isSmall).resize(8), flags,
                              Value(k / Matmul::kMaxSpan));
  });
}

/// A sum takes two neighbouring bytes of each of two words. Neither its
/// positive weights nor its negative ones may add up to more than
/// `kLargestSum`.
Value SmallWeights::test(Index row) {
  constexpr int64_t kInWord = 4;
  MatmulScope &matmul = operands.matmul;
  auto cut = [&](Value vector, int64_t bits) {
    return Bits(b,
                b.create<vector::BitCastOp>(
                    VectorType::get(lanes * 32 / bits, b.getIntegerType(bits)),
                    vector));
  };
  matmul.prefetchWords(row, Matmul::kMaxSpan);
  Bits greatest(b, makeZeros(b, 2 * lanes, b.getI16Type()));
  for (int64_t k = 0; k < Matmul::kMaxSpan; k += 2 * kInWord)
    for (int64_t column = 0; column < matmul.columns; column += lanes) {
      auto read = [&](int64_t first) {
        return cut(matmul.loadWords(row + first, Index(b, column), lanes), 8);
      };
      Bits x = read(k), y = read(k + kInWord);
      Bits positive = x.maxSigned(0) + Value(y.maxSigned(0)),
           negative = x.maxSigned(0) - Value(x);
      // Two of -128 would wrap, so this sum saturates.
      negative = negative +
                 Value((y.maxSigned(0) - Value(y)).min(Value(negative ^ 0xFF)));
      for (Bits sizes : {cut(positive, 16), cut(negative, 16)})
        greatest =
            greatest.maxSigned(Value((sizes & 0xFF) + Value(sizes >> 8)));
    }
  return b.create<vector::ReductionOp>(vector::CombiningKind::AND,
                                       greatest.isBelowSigned(kLargestSum + 1));
}

Value SmallWeights::includes(Index k) {
  return Bits(b, b.create<memref::LoadOp>(flags, Value(k / Matmul::kMaxSpan)))
      .differs(0);
}

} // namespace tercet::cpu
