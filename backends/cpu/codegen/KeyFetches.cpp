#include "backends/cpu/codegen/KeyFetches.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::cpu {

static void fetchRun(Builder &b, const TensorView &view, Lanes start,
                     int64_t elements) {
  constexpr int64_t kLineBits = 512;
  int64_t bits = getStorageBits(view.element);
  if (!view.memref || bits < 8 || !view.strides.back().is(1))
    return;
  for (int64_t i = 0; i < elements; i += kLineBits / bits)
    b.create<memref::PrefetchOp>(view.memref, Value(Index(b, start.value) + i),
                                 /*isWrite=*/false, /*localityHint=*/2,
                                 /*isDataCache=*/true);
}

void fetchLaterKey(MatmulScope &product, Point point, unsigned overKeys) {
  constexpr int64_t kKeysAhead = 32;
  Builder &b = product.b;
  const Matmul &matmul = product.matmul;
  unsigned inKey = overKeys == matmul.n ? matmul.k[0] : matmul.n;
  std::optional<int64_t> width = product.sizes[inKey].getConstant();
  if (!matmul.prefetches || !width || !product.getStride(matmul.b, inKey).is(1))
    return;
  point[inKey] = Index(b, 0);
  point[overKeys] = (Index(b, point[overKeys].value) + kKeysAhead)
                        .min(product.sizes[overKeys] - 1);
  LaneBuilder one(b, 1);
  AffineMap map = matmul.b.getIndexingMap();
  linalg::GenericOp gather = product.scope.getProducer(matmul.b.operand->get());
  if (!gather) {
    const TensorView &view = product.getView(matmul.b);
    return fetchRun(b, view, one.getAddress(view, map, point), *width);
  }
  auto inGather = llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
    return one.evaluate(expr, point);
  });
  KernelScope::Arguments known;
  for (auto read : gather.getBody()->getOps<tensor::ExtractOp>()) {
    auto last = read.getIndices().empty()
                    ? nullptr
                    : read.getIndices().back().getDefiningOp<linalg::IndexOp>();
    if (!last || map.getResult(last.getDim()) != b.getAffineDimExpr(inKey))
      continue;
    auto indices = llvm::map_to_vector(read.getIndices(), [&](Value index) {
      return product.scope.evaluate(one, index, inGather, known);
    });
    const TensorView &view = product.scope.getView(read.getTensor());
    fetchRun(b, view, one.getAddress(view, indices), *width);
  }
}

} // namespace tercet::cpu
