// Barriers, fences, and the wait for registers.

#include "backends/hopper/sim/instructions/Families.h"

namespace tercet::sim {
namespace {

Action decodeNamedBarrier(Decoder &d) {
  d.take("cta");
  if (d.take("aligned") || d.name == "bar")
    d.align();
  std::string_view kind = d.takeAny({"sync", "arrive", "red"});
  d.require(!kind.empty());
  bool waits = kind != "arrive";
  std::string reduction(kind == "red" ? d.takeAny({"popc", "and", "or"}) : "");
  bool reduces = !reduction.empty();
  d.require(kind != "red" ||
            (reduces && d.take(reduction == "popc" ? "u32" : "pred")));
  Slot result = reduces ? d.out() : 0;
  Slot number = d.in(kB32);
  std::optional<Slot> count;
  if (!waits || d.statement.operands.size() == (reduces ? 4 : 2))
    count = d.in(kB32);
  Predicate vote = reduces ? d.predicate() : Predicate();

  return [=](Warp &warp, Mask lanes) {
    uint64_t id = warp.getUniform(number, 32, lanes);
    if (id >= kNamedBarriers)
      fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no barrier ", id);
    std::optional<uint32_t> threads;
    if (count)
      threads = warp.getUniform(*count, 32, lanes);
    if (threads && (*threads == 0 || *threads % kLanes != 0))
      fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, *threads,
           " threads are no whole number of warps");
    Barrier &barrier = warp.block.barriers[id];
    auto round = barrier.arrive(warp, lanes, threads);
    warp.ordering.release(lanes, round->knowledge);
    if (reduces) {
      round->votes += std::popcount(warp.test(vote, lanes));
      round->voters += std::popcount(lanes);
    }
    barrier.settle(warp.block.liveWarps, warp.block.exited);
    if (!waits)
      return;
    auto isOver = [=, &warp] {
      if (!round->isOver)
        return false;
      warp.ordering.acquire(round->knowledge);
      forLanes(reduces ? lanes : 0, [&](int l) {
        warp[result][l] = reduction == "popc"  ? round->votes
                          : reduction == "and" ? round->votes == round->voters
                                               : round->votes != 0;
      });
      return true;
    };
    warp.wait(lanes, {isOver, [=] { return absl::StrCat("barrier ", id); }});
  };
}

Action decodeClusterBarrier(Decoder &d) {
  if (d.take("aligned"))
    d.align();
  if (d.take("arrive"))
    return [isRelaxed = d.takeAny({"release", "relaxed"}) ==
                        "relaxed"](Warp &warp, Mask lanes) {
      Barrier &barrier = warp.cluster.barrier;
      auto round = barrier.arrive(warp, lanes, std::nullopt);
      forLanes(lanes, [&](int l) {
        if (std::exchange(warp.clusterRounds[l], round))
          failHazard("it arrives at the barrier again before it has waited");
      });
      isRelaxed ? warp.ordering.releaseRelaxed(round->knowledge)
                : warp.ordering.release(lanes, round->knowledge);
      barrier.settle(warp.cluster.liveWarps);
    };
  d.require(d.take("wait"));
  d.take("acquire");
  return [](Warp &warp, Mask lanes) {
    std::shared_ptr<Barrier::Round> round;
    forLanes(lanes, [&](int l) {
      if (!(round = std::move(warp.clusterRounds[l])))
        failHazard("it waits at the cluster's barrier without arriving");
    });
    auto isOver = [=, &warp] {
      if (round->isOver)
        warp.ordering.acquire(round->knowledge);
      return round->isOver;
    };
    warp.wait(lanes, {isOver, [] { return "the cluster's barrier"; }});
  };
}

Action decodeFence(Decoder &d) {
  if (d.take("proxy")) {
    d.require(d.take("async"));
    Space space = d.takeSpace();
    // Hazards are tracked in shared memory alone.
    return [=](Warp &warp, Mask lanes) {
      if (space != Space::Global)
        warp.ordering.fenceProxy(lanes);
    };
  }
  d.take("mbarrier_init");
  d.takeAny({"sc", "acq_rel", "acquire", "release"});
  d.require(!d.takeAny({"cta", "cluster", "gpu", "gl", "sys"}).empty());
  return [](Warp &warp, Mask lanes) { warp.ordering.fence(lanes); };
}

Action decodeSetmaxnreg(Decoder &d) {
  d.requireSm90a();
  std::string_view direction = d.takeAny({"inc", "dec"});
  d.require(!direction.empty() && d.take("sync") && d.take("aligned") &&
            d.take("u32"));
  d.align();
  auto wanted = static_cast<int64_t>(d.constant());
  d.require(wanted >= 24 && wanted <= 256 && wanted % 8 == 0,
            "the count must be a multiple of 8 from 24 to 256");
  return [=, grows = direction == "inc"](Warp &warp, Mask lanes) {
    int64_t more = wanted - warp.registers;
    if (grows ? more < 0 : more > 0)
      fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the thread has ", warp.registers,
           " registers, so ", wanted, " are not ", grows ? "more" : "fewer");
    Block &block = warp.block;
    auto isOver = [=, &warp, &block] {
      if (more > block.spareRegisters)
        return false;
      block.spareRegisters -= more;
      warp.registers = wanted;
      return true;
    };
    warp.wait(lanes,
              {isOver, [=] { return absl::StrCat(more, " more registers"); }});
  };
}

} // namespace

Action decodeBarrier(Decoder &d) {
  if (d.name == "bar" && d.take("warp")) {
    d.require(d.take("sync"));
    d.members();
    return [](Warp &warp, Mask lanes) { warp.ordering.synchronize(lanes); };
  }
  if (d.name == "barrier" && d.take("cluster"))
    return decodeClusterBarrier(d);
  return d.isAmong({"bar", "barrier"})    ? decodeNamedBarrier(d)
         : d.isAmong({"fence", "membar"}) ? decodeFence(d)
         : d.name == "setmaxnreg"         ? decodeSetmaxnreg(d)
                                          : Action();
}

} // namespace tercet::sim
