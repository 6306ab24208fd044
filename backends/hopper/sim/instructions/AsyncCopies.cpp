// `cp.async`, but for its bulk forms.

#include "backends/hopper/sim/instructions/Families.h"

#include <cstring>

namespace tercet::sim {
namespace {

Action decodeCopy(Decoder &d) {
  std::string_view level = d.takeAny({"ca", "cg"});
  d.require(!level.empty() && d.takeSpace() == Space::Shared &&
            d.takeSpace() == Space::Global);
  bool hasPolicy = d.take("L2::cache_hint");
  d.takeAny({"L2::64B", "L2::128B", "L2::256B"});
  Address target = d.address(Space::Shared), source = d.address(Space::Global);
  uint64_t size = d.constant();
  d.require(size == 16 || (level == "ca" && (size == 4 || size == 8)),
            "it cannot copy that many bytes");
  Slot amount = d.linker.getConstant(size);
  // The next may be the bytes to read, or a predicate for reading none.
  bool isPredicate = false;
  if (d.statement.operands.size() > (hasPolicy ? 4 : 3)) {
    auto found = d.linker.findRegister(d.statement.operands[3].name);
    isPredicate = found && found->second == 1;
    amount = d.in(isPredicate ? kPred : kB32);
  }
  if (hasPolicy)
    d.in(kB64);

  return [=](Warp &warp, Mask lanes) {
    Traffic traffic(warp, size);
    forLanes(lanes, [&](int l) {
      uint64_t read = isPredicate ? (warp[amount][l] & 1 ? 0 : size)
                                  : truncate(warp[amount][l], 32);
      if (read > size)
        failHazard("it reads ", read, " bytes for a copy of ", size);
      Place to = target.locate(warp, l, size);
      traffic.add(l, to, /*isWrite=*/true);
      const char *bytes = nullptr;
      if (read > 0) {
        Place from =
            locate(warp, l, Space::Global, source.get(warp, l), read, size);
        traffic.add(l, from, /*isWrite=*/false);
        warp.launch.counters.globalReads.bytes -= size - read;
        bytes = from.bytes;
      }
      CopyQueue &queue = warp.copies[l];
      if (queue.agent == 0)
        queue.agent =
            warp.cluster.addAgent("cp.async of " + warp.describeThread(l));
      Time time = queue.start(warp.getLine(), [=] {
        std::fill(std::copy_n(bytes, read, to.bytes), to.bytes + size, 0);
      });
      warp.block.shared.record(
          warp.access(l, Use::CopyWrite, queue.agent, time), to.address, size);
    });
  };
}

Action decodeWait(Decoder &d, bool isForAll) {
  return [=, newest = isForAll ? 0 : d.constant()](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      CopyQueue &queue = warp.copies[l];
      if (isForAll)
        queue.commit();
      Time time = queue.countOlder(newest);
      queue.finish(time);
      warp.ordering.known.seen.raise(queue.agent, time);
    });
  };
}

Action decodeArrive(Decoder &d) {
  d.require(d.take("arrive") && d.take("b64"));
  bool isCounted = d.take("noinc");
  return [=, address = d.address(d.takeSpace())](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      Mbarrier &mbarrier = findMbarrier(
          warp, l,
          address.locateShared(warp, l, sizeof(uint64_t), sizeof(uint64_t)));
      if (!isCounted)
        mbarrier.addPending(1);
      CopyQueue &queue = warp.copies[l];
      mbarrier.work.push_back({warp.getLine(), /*isBulk=*/false,
                               [&queue, &mbarrier, time = queue.started] {
                                 queue.finish(time);
                                 mbarrier.released.seen.raise(queue.agent,
                                                              time);
                                 mbarrier.arrive(1);
                               }});
    });
  };
}

} // namespace

Action decodeAsyncCopy(Decoder &d) {
  if (d.name != "cp" || !d.take("async"))
    return {};
  if (d.take("commit_group"))
    return [](Warp &warp, Mask lanes) {
      forLanes(lanes, [&](int l) { warp.copies[l].commit(); });
    };
  if (std::string_view wait = d.takeAny({"wait_group", "wait_all"});
      !wait.empty())
    return decodeWait(d, wait == "wait_all");
  return d.take("mbarrier") ? decodeArrive(d) : decodeCopy(d);
}

} // namespace tercet::sim
