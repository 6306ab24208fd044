#include "compiler/codegen/gpu/Matvec.h"

using namespace mlir;

namespace tercet::gpu {

MatvecGrid::MatvecGrid(Launcher &launcher, ArrayRef<Matvec *> matvecs,
                       bool isChain)
    : launcher(launcher), matvecs(matvecs), isChain(isChain),
      strips(launcher.b, 0), blocks(strips) {
  for (const Matvec *matvec : matvecs.take_front(isChain ? 1 : SIZE_MAX))
    strips = strips + matvec->strips;
  blocks =
      strips.min(launcher.countMultiprocessors() * matvecs[0]->shape.residents);
}

Grid MatvecGrid::getGrid() const {
  int64_t threads = matvecs[0]->shape.threads;
  return {blocks, Index(launcher.b, threads), threads};
}

void MatvecGrid::emit() const {
  Index begin = launcher.getBlock() * strips / blocks,
        end = (launcher.getBlock() + 1) * strips / blocks;
  for (Matvec *matvec : matvecs) {
    matvec->emit(begin.max(0), end.min(matvec->strips));
    if (!isChain) {
      begin = begin - matvec->strips;
      end = end - matvec->strips;
    }
  }
}

} // namespace tercet::gpu
