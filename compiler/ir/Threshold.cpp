#include "compiler/ir/Threshold.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectInterface.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace tercet {
namespace {

/// An interface of a dialect is MLIR's way to keep state in a context.
struct Shrinking : DialectInterface::Base<Shrinking> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Shrinking)

  Shrinking(Dialect *dialect, uint32_t seed) : Base(dialect), seed(seed) {}

  uint32_t seed;
};

} // namespace

int64_t Threshold::get(MLIRContext *context) const {
  const auto *shrinking = context->getLoadedDialect<BuiltinDialect>()
                              ->getRegisteredInterface<Shrinking>();
  if (!shrinking)
    return usual;
  uint64_t random = llvm::xxh3_64bits((name + Twine(shrinking->seed)).str());
  if (random % 2)
    return least;
  return usual >> (random / 2 % (llvm::Log2_64(usual / least) + 1));
}

void shrinkThresholds(MLIRContext &context, uint32_t seed) {
  if (seed != 0)
    context.getLoadedDialect<BuiltinDialect>()->addInterface<Shrinking>(seed);
}

} // namespace tercet
