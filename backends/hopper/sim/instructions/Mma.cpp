// `mma.sync`, in its shapes of 16 by 8.

#include "backends/hopper/sim/instructions/Families.h"
#include "backends/hopper/sim/instructions/Fragments.h"

namespace tercet::sim {

Action decodeMma(Decoder &d) {
  if (d.name != "mma")
    return {};
  d.require(d.take("sync") && d.take("aligned") && d.take("row") &&
            d.take("col"));
  d.align();
  Product product(d, Product::kRows);
  int bytes = product.getDepthBytes();
  d.require(d.take(product.sum.name) && product.n == 8 &&
            (bytes == 16 || bytes == 32));
  Slots results = d.outs(), a = d.ins(kB32), b = d.ins(kB32),
        addends = d.ins(kB32);
  d.require(results.size() == product.countSumRegisters() &&
                addends.size() == results.size() &&
                std::ssize(a) == bytes / 8 && std::ssize(b) == bytes / 16,
            "a vector has the wrong length");
  return [=](Warp &warp, Mask lanes) {
    if (lanes != kAllLanes)
      failHazard("divergence: it needs all 32 threads of the warp");
    product.multiply(warp, Product::readLines(warp, a, Product::kRows),
                     Product::readLines(warp, b, product.n), addends, results);
  };
}

} // namespace tercet::sim
