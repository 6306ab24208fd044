#include "backends/cpu/codegen/Chunks.h"

#include "backends/cpu/codegen/Matmul.h"
#include "compiler/codegen/LongSums.h"

namespace tercet::cpu {

static Index chooseUnit(Builder &b, Index k) {
  Index units = Index(b, 1).onlyIf(k <= kContractionChunk,
                                   k.ceilDiv(2 * kContractionChunk) * 2);
  return k.ceilDiv(units)
      .roundUp(Matmul::kMaxSpan)
      .onlyIf(k <= kHugeContraction.get(b.getContext()), kContractionChunk);
}

Chunks::Chunks(Builder &b, Index k)
    : unit(chooseUnit(b, k.max(1))),
      length(unit.onlyIf(k <= kHugeContraction.get(b.getContext()),
                         kHugeContractionChunk)),
      isCompensated(Index(b, kHugeContraction.get(b.getContext())) < k) {}

} // namespace tercet::cpu
