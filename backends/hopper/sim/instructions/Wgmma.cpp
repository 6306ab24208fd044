// Each warp computes its 16 rows of a WGMMA as it starts it. No correct program
// can tell: until a wait, its registers and its shared memory are out of
// bounds.

#include "backends/hopper/sim/instructions/Families.h"
#include "backends/hopper/sim/instructions/Fragments.h"
#include "backends/hopper/sim/machine/TensorMap.h"

#include <cstring>

namespace tercet::sim {
namespace {

constexpr uint32_t kChunkBytes = 16;

/// An operand in shared memory, in core matrices of 8 chunks of 16 bytes.
class Descriptor {
public:
  explicit Descriptor(uint64_t bits)
      : start(getField(bits, 0)), leading(getField(bits, 16)),
        stride(getField(bits, 32)),
        span(std::array<uint32_t, 4>{16, 128, 64, 32}[bits >> 62]) {
    // It says where the swizzle's pattern starts, if there is one.
    if (bits >> 49 & 7 && span != kChunkBytes)
      fail(CUDA_ERROR_NOT_SUPPORTED,
           "a descriptor's base offset is not modelled");
  }

  std::vector<Line> readLines(Warp &warp, const Access &access, uint32_t first,
                              uint32_t count, bool isTransposed) const {
    auto read = [&](uint32_t offset) {
      uint32_t address = swizzle(start + offset, span);
      warp.block.shared.record(access, address, kChunkBytes);
      return warp.block.shared.locate(address, kChunkBytes);
    };
    std::vector<Line> lines(count);
    for (uint32_t line = 0; !isTransposed && line < count; ++line)
      for (uint32_t half : {0, 1})
        std::memcpy(&lines[line][half * kChunkBytes],
                    read(placeAlongK(first + line, half)), kChunkBytes);
    for (uint32_t line = 0; isTransposed && line < count; line += 8)
      for (uint32_t k = 0; k < 16; ++k) {
        const char *chunk = read(placeAcrossK((first + line) / 8, k));
        for (size_t i = 0; i < 8; ++i)
          std::memcpy(&lines[line + i][size_t{k} * 2], chunk + i * 2, 2);
      }
    return lines;
  }

private:
  static uint32_t getField(uint64_t bits, int position) {
    return (bits >> position & 0x3FFF) * kChunkBytes;
  }

  /// Of a chunk that holds half of one line.
  uint32_t placeAlongK(uint32_t line, uint32_t half) const {
    return line / 8 * stride + line % 8 * span +
           half * (span == kChunkBytes ? leading : kChunkBytes);
  }

  /// Of a chunk that holds one 16-bit element of each of a group of 8 lines.
  uint32_t placeAcrossK(uint32_t group, uint32_t k) const {
    if (span == kChunkBytes)
      return group * stride + k / 8 * leading + k % 8 * span;
    uint32_t groups = span / kChunkBytes;
    return group / groups * leading + group % groups * kChunkBytes +
           k / 8 * stride + k % 8 * span;
  }

  uint32_t start;
  uint32_t leading;
  uint32_t stride;
  /// Of the swizzle, or 16 for none.
  uint32_t span;
};

Warpgroup &getWarpgroup(Warp &warp, Mask lanes) {
  size_t index = warp.index / kWarpsPerGroup;
  if (lanes != kAllLanes || index >= warp.block.warpgroups.size())
    failHazard("divergence: it needs all 128 threads of a warpgroup");
  Warpgroup &group = warp.block.warpgroups[index];
  if (group.agent == 0)
    group.agent = warp.cluster.addAgent(
        absl::StrCat("a WGMMA of warpgroup ", index, " of ", warp.block.name));
  return group;
}

class Wgmma {
public:
  explicit Wgmma(Decoder &d) : product(d, Product::kRows * kWarpsPerGroup) {
    d.require(product.getDepthBytes() == sizeof(Line) &&
                  (product.a.format || product.n <= 32 || product.n % 16 == 0),
              "there is no such shape");
    sums = d.outs();
    d.require(sums.size() == product.countSumRegisters(),
              "it has the wrong number of accumulators");
    if (d.isVector())
      fragment = d.ins(kB32);
    else
      a = d.in(kB64);
    d.require(a || fragment.size() == 4, "A needs four registers");
    b = d.in(kB64);
    accumulates = d.predicate();
    for (int i = 0; product.a.format && i < 2; ++i) {
      auto sign = static_cast<int64_t>(d.constant());
      d.require(sign == 1 || sign == -1, "a scale must be 1 or -1");
      scale *= static_cast<int>(sign);
    }
    if (product.a.bits == 16) {
      transposesA = a && d.constant();
      transposesB = d.constant();
    }
    d.markWgmma(sums);
    d.markWgmma(fragment);
  }

  void operator()(Warp &warp, Mask lanes) const {
    Warpgroup &group = getWarpgroup(warp, lanes);
    Time time = warp.wgmmas.start(warp.getLine(), sums, fragment);
    std::array<uint64_t, 3> facts = {static_cast<uint64_t>(warp.getLine()),
                                     a ? warp.getUniform(*a, 64, lanes) : 0,
                                     warp.getUniform(b, 64, lanes)};
    if (time > std::ssize(group.wgmmas)) {
      group.wgmmas.push_back(facts);
      count(warp.launch.counters);
    }
    if (group.wgmmas[time - 1] != facts)
      failHazard(
          "divergence: another warp of the warpgroup is at another WGMMA, "
          "or has other descriptors");

    Access access =
        warp.access(Ordering::kWholeWarp, Use::WgmmaRead, group.agent, time);
    std::vector<Line> rows =
        a ? Descriptor(facts[1]).readLines(
                warp, access, warp.index % kWarpsPerGroup * Product::kRows,
                Product::kRows, transposesA)
          : Product::readLines(warp, fragment, Product::kRows);
    std::vector<Line> columns =
        Descriptor(facts[2]).readLines(warp, access, 0, product.n, transposesB);
    bool adds =
        warp.getUniform(accumulates.slot, 1, lanes) != accumulates.isNegated;
    product.multiply(warp, rows, columns, adds ? sums : Slots(), sums, scale);
  }

private:
  void count(TercetSimCounters &counters) const {
    ++(a ? counters.wgmmasFromShared : counters.wgmmasFromRegisters);
    counters.sharedReads.bytes +=
        sizeof(Line) * (product.n + (a ? Product::kRows * kWarpsPerGroup : 0));
  }

  Product product;
  Slots sums;
  /// A is in one of these.
  Slots fragment;
  std::optional<Slot> a;
  Slot b;
  Predicate accumulates;
  int scale = 1;
  bool transposesA = false;
  bool transposesB = false;
};

/// A WGMMA is the warpgroup's, so it ends only after all four warps have
/// started it.
Action decodeWait(Decoder &d) {
  return [newest = d.constant()](Warp &warp, Mask lanes) {
    Warpgroup &group = getWarpgroup(warp, lanes);
    Time time = warp.wgmmas.countOlder(newest);
    auto isOver = [time, &warp, &group] {
      int first = warp.index - warp.index % kWarpsPerGroup;
      for (int i = first; i < first + kWarpsPerGroup; ++i)
        if (warp.block.warps[i].wgmmas.started < time)
          return false;
      warp.wgmmas.awaited = std::max(warp.wgmmas.awaited, time);
      warp.ordering.known.seen.raise(group.agent, time);
      return true;
    };
    warp.wait(lanes, {isOver, [] { return "its warpgroup to start a WGMMA"; }});
  };
}

} // namespace

Action decodeWgmma(Decoder &d) {
  if (d.name != "wgmma")
    return {};
  d.requireSm90a();
  d.require(d.take("sync") && d.take("aligned"));
  d.align();
  if (d.take("fence"))
    return [](Warp &warp, Mask) { warp.wgmmas.fence(); };
  if (d.take("commit_group"))
    return [](Warp &warp, Mask) { warp.wgmmas.commit(); };
  if (d.take("wait_group"))
    return decodeWait(d);
  d.require(d.take("mma_async"));
  return Wgmma(d);
}

} // namespace tercet::sim
