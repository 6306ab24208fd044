// Moves, selections, and changes from one kind of address to another.

#include "backends/hopper/sim/instructions/Families.h"

namespace tercet::sim {

static Action decodeMov(Decoder &d) {
  Type type = d.takeType();
  if (!d.isVector(0) && !d.isVector(1)) {
    // Only here may a variable have an offset.
    Slot result = d.out();
    ptx::Operand source = d.next();
    uint64_t offset = source.name.empty() ? 0 : std::exchange(source.number, 0);
    Slot value = d.toInput(source, type);
    return [=](Warp &warp, Mask lanes) {
      forLanes(lanes,
               [&](int l) { warp[result][l] = warp[value][l] + offset; });
    };
  }
  bool unpacks = d.isVector(0);
  size_t count = d.statement.operands[unpacks ? 0 : 1].parts.size();
  d.require((count == 1 || count == 2 || count == 4) && type.bits >= 16);
  Type part{"", type.bits / static_cast<int>(count)};
  Slots results = d.outs();
  Slots values = d.ins(unpacks ? type : part);
  return [=, bits = part.bits](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      uint64_t whole = unpacks ? warp[values[0]][l] : 0;
      for (size_t i = 0; !unpacks && i < count; ++i)
        whole |= truncate(warp[values[i]][l], bits) << (i * bits);
      for (size_t i = 0; i < results.size(); ++i)
        warp[results[i]][l] = whole >> (i * bits);
    });
  };
}

static Action decodeCvta(Decoder &d) {
  bool isToSpace = d.take("to");
  uint64_t window = getWindow(d.takeSpace());
  d.require(d.take("u64"));
  return d.map(
      [=](uint64_t a) {
        return isToSpace ? a - window : window ? window + truncate(a, 32) : a;
      },
      kB64);
}

/// `mapa` and `getctarank`.
static Action decodeClusterAddress(Decoder &d) {
  uint64_t window =
      d.takeSpace() == Space::Generic ? getWindow(Space::Shared) : 0;
  Type type = d.takeType();
  Slot result = d.out(), address = d.in(type);
  if (d.name == "getctarank")
    return [=](Warp &warp, Mask lanes) {
      forLanes(lanes, [&](int l) {
        warp[result][l] = getRank(warp.block, warp[address][l]);
      });
    };
  return [=, ranks = d.in(kB32)](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      auto rank = static_cast<uint32_t>(warp[ranks][l]);
      if (rank >= warp.cluster.blocks.size())
        fail(CUDA_ERROR_ILLEGAL_ADDRESS,
             "out of bounds: the cluster has no block ", rank);
      warp[result][l] = window + mapToBlock(warp[address][l], rank);
    });
  };
}

Action decodeMove(Decoder &d) {
  if (d.name == "mov")
    return decodeMov(d);
  if (d.name == "cvta")
    return decodeCvta(d);
  if (d.name == "mapa" || d.name == "getctarank")
    return decodeClusterAddress(d);
  if (d.name == "selp") {
    Type type = d.takeType();
    return d.map(
        [](uint64_t a, uint64_t b, uint64_t c) { return c & 1 ? a : b; }, type,
        type, kPred);
  }
  if (d.name == "isspacep") {
    Space space = d.takeSpace();
    d.require(space != Space::Generic && space != Space::ClusterShared);
    return d.map([=](uint64_t a) { return findSpace(a) == space; }, kB64);
  }
  return {};
}

} // namespace tercet::sim
