// The state that `mbarrier.arrive` gives is the number of its phase.

#include "backends/hopper/sim/instructions/Families.h"

namespace tercet::sim {
namespace {

Place locateMbarrier(Warp &warp, int lane, const Address &address,
                     bool mayBeRemote) {
  Place place =
      address.locateShared(warp, lane, sizeof(uint64_t), sizeof(uint64_t));
  if (!mayBeRemote && place.block != &warp.block)
    fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the mbarrier is in another block");
  return place;
}

Action decodeInit(Decoder &d, Space space) {
  Address address = d.address(space);
  return [=, count = d.in(kB32)](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      Place place = locateMbarrier(warp, l, address, /*mayBeRemote=*/false);
      warp.block.shared.record(warp.access(l, Use::MbarrierInit), place.address,
                               sizeof(uint64_t));
      warp.block.mbarriers[place.address].initialize(
          static_cast<uint32_t>(warp[count][l]));
    });
  };
}

Action decodeInval(Decoder &d, Space space) {
  return [address = d.address(space)](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      Place place = locateMbarrier(warp, l, address, /*mayBeRemote=*/false);
      findMbarrier(warp, l, place).initialize(1);
      warp.block.shared.forget(place.address, sizeof(uint64_t));
    });
  };
}

/// `expect_tx` and `complete_tx`.
Action decodeTransaction(Decoder &d, Space space, int64_t sign) {
  Address address = d.address(space);
  return [=, bytes = d.in(kB32)](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      findMbarrier(warp, l,
                   locateMbarrier(warp, l, address, /*mayBeRemote=*/true))
          .addBytes(sign * static_cast<uint32_t>(warp[bytes][l]));
    });
    ++warp.launch.progress;
  };
}

Action decodeArrive(Decoder &d, Space space, bool drops, bool isRelaxed) {
  bool expectsBytes = d.take("expect_tx");
  bool mustNotComplete = d.take("noComplete");
  Slot state = d.out();
  Address address = d.address(space);
  Slot amount =
      expectsBytes || d.hasOperand() ? d.in(kB32) : d.linker.getConstant(1);
  return [=](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      Mbarrier &mbarrier = findMbarrier(
          warp, l, locateMbarrier(warp, l, address, /*mayBeRemote=*/true));
      int64_t count = static_cast<uint32_t>(warp[amount][l]);
      if (expectsBytes)
        mbarrier.addBytes(std::exchange(count, 1));
      if (drops)
        mbarrier.addExpected(-count);
      isRelaxed ? warp.ordering.releaseRelaxed(mbarrier.released)
                : warp.ordering.release(only(l), mbarrier.released);
      warp[state][l] = mbarrier.phase;
      mbarrier.arrive(count);
      if (mustNotComplete && warp[state][l] != mbarrier.phase)
        failHazard("it completes the phase");
    });
    ++warp.launch.progress;
  };
}

/// A thread that is told no goes on only when that changes or all else waits.
Action decodeWait(Decoder &d, Space space, bool isRelaxed) {
  bool usesParity = d.take("parity");
  Slot result = d.out();
  Address address = d.address(space);
  Slot wanted = d.in(usesParity ? kB32 : kB64);
  if (d.hasOperand())
    d.in(kB32);
  return [=](Warp &warp, Mask lanes) {
    std::map<Mbarrier *, Mask> waiting;
    Mbarrier *acquired = nullptr;
    forLanes(lanes, [&](int l) {
      Mbarrier &mbarrier = findMbarrier(
          warp, l, locateMbarrier(warp, l, address, /*mayBeRemote=*/false));
      uint64_t phase = warp[wanted][l];
      if (!usesParity && mbarrier.phase - phase > 1)
        failHazard("the phase is neither the current one nor the one before");
      bool isOver = (mbarrier.phase - phase) % 2;
      warp[result][l] = isOver;
      if (!isOver)
        waiting[&mbarrier] |= only(l);
      else if (std::exchange(acquired, &mbarrier) != &mbarrier)
        isRelaxed ? warp.ordering.acquireRelaxed(mbarrier.completed)
                  : warp.ordering.acquire(mbarrier.completed);
    });
    for (auto [mbarrier, group] : waiting) {
      mbarrier->isAwaited = true;
      warp.wait(group, {[=, phase = mbarrier->phase] {
                          return mbarrier->phase != phase;
                        },
                        [=] { return mbarrier->describe(); }, /*isPoll=*/true});
    }
  };
}

} // namespace

Action decodeMbarrier(Decoder &d) {
  if (d.name != "mbarrier")
    return {};
  Space space = d.takeSpace();
  d.require(d.take("b64"));
  d.takeAny({"cta", "cluster"});
  bool isRelaxed = d.takeAny({"acquire", "release", "relaxed"}) == "relaxed";
  std::string_view op =
      d.takeAny({"init", "inval", "arrive", "arrive_drop", "test_wait",
                 "try_wait", "expect_tx", "complete_tx"});
  d.require(!op.empty());
  return op == "init"    ? decodeInit(d, space)
         : op == "inval" ? decodeInval(d, space)
         : op.starts_with("arrive")
             ? decodeArrive(d, space, op == "arrive_drop", isRelaxed)
         : op.ends_with("wait")
             ? decodeWait(d, space, isRelaxed)
             : decodeTransaction(d, space, op == "expect_tx" ? 1 : -1);
}

} // namespace tercet::sim
