// `cp.async.bulk`, of a run of bytes or of a tensor's box.

#include "backends/hopper/sim/instructions/Families.h"
#include "backends/hopper/sim/instructions/TensorBox.h"

#include <cstring>

namespace tercet::sim {
namespace {

constexpr uint32_t kChunkBytes = BulkLayout::kChunkBytes;
constexpr uint32_t kBoxAlignment = 128;

/// The two ends of a copy.
class Ends {
public:
  /// Takes the first two operands, and the size if it is not a box.
  Ends(Decoder &d, Space space, bool isStore) : isStore(isStore) {
    size_t rank = 0;
    if (d.take("tensor")) {
      std::string_view dims = d.takeAny({"1d", "2d", "3d", "4d", "5d"});
      d.require(!dims.empty());
      d.take("tile");
      rank = dims[0] - '0';
    }
    if (!isStore)
      shared = d.address(space);
    if (rank > 0)
      std::tie(global, coordinates) = d.tensorAddress();
    else
      global = d.address(Space::Global);
    d.require(coordinates.size() == rank,
              "it has the wrong number of coordinates");
    if (isStore)
      shared = d.address(space);
    if (rank == 0)
      size = d.in(kB32);
  }

  /// Also gives the block whose shared memory it is.
  std::pair<BulkLayout, Block *> layOut(Warp &warp, int lane) const {
    Place place = shared.locateShared(
        warp, lane, 0, coordinates.empty() ? kChunkBytes : kBoxAlignment);
    BulkLayout layout = coordinates.empty()
                            ? layOutRun(warp, lane, place.address)
                            : layOutTensor(warp, lane, place.address);
    for (const BulkLayout::Chunk &chunk : layout.chunks)
      warp.block.noteGlobalAccess(chunk.global, chunk.size, isStore);
    return {std::move(layout), place.block};
  }

private:
  BulkLayout layOutRun(Warp &warp, int lane, uint32_t address) const {
    auto bytes = static_cast<uint32_t>(warp[size][lane]);
    if (bytes % kChunkBytes != 0)
      failHazard("misaligned: ", bytes, " bytes are not a multiple of 16");
    Place place = locate(warp, lane, Space::Global, global.get(warp, lane),
                         bytes, kChunkBytes);
    BulkLayout layout;
    for (uint32_t offset = 0; offset < bytes; offset += kChunkBytes)
      layout.chunks.push_back(
          {address + offset, place.bytes + offset, kChunkBytes});
    return layout;
  }

  BulkLayout layOutTensor(Warp &warp, int lane, uint32_t address) const {
    Place place = locate(warp, lane, global.space, global.get(warp, lane),
                         sizeof(CUtensorMap), TensorMap::kAlignment);
    if (place.space != Space::Global && place.space != Space::Parameter)
      fail(CUDA_ERROR_INVALID_ADDRESS_SPACE,
           "a tensor map must be a parameter or in global memory");
    TensorMap map;
    std::memcpy(&map, place.bytes, sizeof(map));
    std::vector<int32_t> start;
    for (Slot slot : coordinates)
      start.push_back(static_cast<int32_t>(warp[slot][lane]));
    return layOutBox(warp.launch, map, start, address, isStore);
  }

  bool isStore;
  Address shared{};
  Address global{};
  Slots coordinates;
  Slot size = 0;
};

void startLoad(Warp &warp, int lane, const BulkLayout &layout, Place signal) {
  Block &block = *signal.block;
  Mbarrier &mbarrier = findMbarrier(warp, lane, signal);
  if (mbarrier.agent == 0)
    mbarrier.agent = warp.cluster.addAgent("a bulk copy into " + block.name);
  Time time = ++mbarrier.copies;
  Access access = warp.access(lane, Use::BulkWrite, mbarrier.agent, time);
  for (const BulkLayout::Chunk &chunk : layout.chunks)
    block.shared.record(access, chunk.shared, kChunkBytes);
  auto bytes = static_cast<int64_t>(layout.chunks.size() * kChunkBytes);
  warp.launch.counters.sharedWrites.bytes += bytes;

  auto finish = [=, &block, &mbarrier] {
    for (const BulkLayout::Chunk &chunk : layout.chunks) {
      std::array<uint16_t, kChunkBytes / 2> filled;
      filled.fill(layout.fill);
      char *to = block.shared.locate(chunk.shared, kChunkBytes);
      std::memcpy(to, filled.data(), kChunkBytes);
      std::copy_n(chunk.global, chunk.size, to);
    }
    mbarrier.released.seen.raise(mbarrier.agent, time);
    mbarrier.addBytes(-bytes);
  };
  mbarrier.work.push_back({warp.getLine(), /*isBulk=*/true, finish});
}

Action decodeLoad(Decoder &d, Space space) {
  d.require(d.take("mbarrier::complete_tx::bytes"));
  Ends ends(d, space, /*isStore=*/false);
  Address signal = d.address(space);
  std::optional<Slot> ranks;
  if (d.take("multicast::cluster"))
    ranks = d.in(*Type::find("b16"));
  return [=](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      auto [layout, block] = ends.layOut(warp, l);
      Place place =
          signal.locateShared(warp, l, sizeof(uint64_t), sizeof(uint64_t));
      warp.launch.counters.globalReads.bytes += layout.countGlobalBytes();
      if (!ranks && place.block != block)
        failHazard("the mbarrier is not in the block that the copy goes to");
      if (!ranks)
        return startLoad(warp, l, layout, place);
      // Each block gets the data, and the signal, at the same addresses.
      for (uint64_t rest = truncate(warp[*ranks][l], 16); rest != 0;
           rest &= rest - 1)
        startLoad(
            warp, l, layout,
            locateShared(warp, l, Space::ClusterShared,
                         mapToBlock(place.address, std::countr_zero(rest)),
                         sizeof(uint64_t), sizeof(uint64_t)));
    });
  };
}

/// Nothing may write the source until a wait, so it is read at once.
Action decodeStore(Decoder &d) {
  d.require(d.take("bulk_group"));
  return [ends = Ends(d, Space::Shared, /*isStore=*/true)](Warp &warp,
                                                           Mask lanes) {
    forLanes(lanes, [&](int l) {
      BulkLayout layout = ends.layOut(warp, l).first;
      CopyQueue &queue = warp.bulkStores[l];
      if (queue.agent == 0)
        queue.agent =
            warp.cluster.addAgent("a bulk store of " + warp.describeThread(l));
      Access access =
          warp.access(l, Use::BulkRead, queue.agent, queue.started + 1);
      std::vector<std::pair<char *, std::array<char, kChunkBytes>>> writes;
      for (const BulkLayout::Chunk &chunk : layout.chunks) {
        char *from = warp.block.shared.locate(chunk.shared, kChunkBytes);
        if (chunk.size == 0)
          continue;
        warp.block.shared.record(access, chunk.shared, kChunkBytes);
        writes.emplace_back().first = chunk.global;
        std::copy_n(from, kChunkBytes, writes.back().second.begin());
      }
      warp.launch.counters.sharedReads.bytes += layout.countGlobalBytes();
      warp.launch.counters.globalWrites.bytes += layout.countGlobalBytes();
      queue.start(warp.getLine(),
                  [writes = std::move(writes), &launch = warp.launch] {
                    for (const auto &[to, bytes] : writes)
                      std::ranges::copy(bytes, to);
                    ++launch.progress;
                  });
    });
  };
}

Action decodeWait(Decoder &d) {
  return [onlyReads = d.take("read"), newest = d.constant()](Warp &warp,
                                                             Mask lanes) {
    forLanes(lanes, [&](int l) {
      CopyQueue &queue = warp.bulkStores[l];
      Time time = queue.countOlder(newest);
      queue.awaited = std::max(queue.awaited, time);
      warp.ordering.known.seen.raise(queue.agent, time);
      if (!onlyReads)
        queue.finish(time);
    });
  };
}

} // namespace

Action decodeBulkCopy(Decoder &d) {
  if (d.name != "cp" || !d.take("bulk"))
    return {};
  d.require(d.take("async"));
  if (d.take("commit_group"))
    return [](Warp &warp, Mask lanes) {
      forLanes(lanes, [&](int l) { warp.bulkStores[l].commit(); });
    };
  if (d.take("wait_group"))
    return decodeWait(d);
  Space to = d.takeSpace(), from = d.takeSpace();
  bool isStore = to == Space::Global && from == Space::Shared;
  d.require(isStore || (from == Space::Global &&
                        (to == Space::Shared || to == Space::ClusterShared)),
            "it must copy between global and shared memory");
  Action action = isStore ? decodeStore(d) : decodeLoad(d, to);
  if (d.take("L2::cache_hint"))
    d.in(kB64);
  return action;
}

} // namespace tercet::sim
