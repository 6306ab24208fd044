// Instructions by which the lanes of a warp see each other's registers.

#include "backends/hopper/sim/instructions/Families.h"

namespace tercet::sim {
namespace {

/// Gives each lane what `compute` makes of the lane and of its members.
template <typename Compute>
Action mapMembers(Decoder &d, Slot result, Compute compute) {
  d.require(d.take("sync"));
  return [=, members = d.members()](Warp &warp, Mask lanes) {
    Row values;
    forLanes(lanes, [&](int l) {
      values[l] =
          compute(warp, l, static_cast<Mask>(warp[members][l]) & warp.live);
    });
    forLanes(lanes, [&](int l) { warp[result][l] = values[l]; });
  };
}

Action decodeShuffle(Decoder &d) {
  std::string_view mode = d.takeAny({"up", "down", "bfly", "idx"});
  d.require(!mode.empty() && d.take("b32"));
  auto [result, isValid] = d.outPair();
  Slot a = d.in(kB32), b = d.in(kB32), c = d.in(kB32);
  return mapMembers(
      d, result, [=, mode = mode[0]](Warp &warp, int lane, Mask members) {
        int distance = static_cast<int>(warp[b][lane] % kLanes);
        int segment = static_cast<int>((warp[c][lane] >> 8) % kLanes);
        int limit = (lane & segment) |
                    (static_cast<int>(warp[c][lane] % kLanes) & ~segment);
        int source = mode == 'u'   ? lane - distance
                     : mode == 'd' ? lane + distance
                     : mode == 'b' ? lane ^ distance
                                   : (lane & segment) | (distance & ~segment);
        bool isInside = mode == 'u' ? source >= limit : source <= limit;
        warp[isValid][lane] = isInside;
        if (isInside && !(members & only(source)))
          failHazard("divergence: it reads lane ", source,
                     ", which takes no part");
        return warp[a][isInside ? source : lane];
      });
}

Action decodeVote(Decoder &d) {
  std::string mode(d.takeAny({"all", "any", "uni", "ballot"}));
  d.require(!mode.empty() && d.take(mode == "ballot" ? "b32" : "pred"));
  Slot result = d.out();
  Predicate vote = d.predicate();
  return mapMembers(d, result, [=](Warp &warp, int, Mask members) -> uint64_t {
    Mask votes = warp.test(vote, members);
    return mode == "ballot" ? votes
           : mode == "any"  ? votes != 0
                            : votes == members || (mode == "uni" && votes == 0);
  });
}

Action decodeReduction(Decoder &d) {
  std::string op(d.takeAny({"add", "min", "max", "and", "or", "xor"}));
  Type type = d.takeType();
  d.require(!op.empty() && !type.format && type.bits == 32);
  Slot result = d.out(), a = d.in(type);
  return mapMembers(d, result, [=](Warp &warp, int, Mask members) {
    auto total = static_cast<int64_t>(type.extend(warp[a][getFirst(members)]));
    forLanes(members & (members - 1), [&](int other) {
      auto x = static_cast<int64_t>(type.extend(warp[a][other]));
      total = op == "add"   ? total + x
              : op == "min" ? std::min(total, x)
              : op == "max" ? std::max(total, x)
              : op == "and" ? total & x
              : op == "or"  ? total | x
                            : total ^ x;
    });
    return total;
  });
}

Action decodeMatch(Decoder &d) {
  d.require(d.take("any"));
  Type type = d.takeType();
  Slot result = d.out(), a = d.in(type);
  return mapMembers(d, result, [=](Warp &warp, int lane, Mask members) {
    Mask same = 0;
    forLanes(members, [&](int other) {
      if (type.extend(warp[a][other]) == type.extend(warp[a][lane]))
        same |= only(other);
    });
    return same;
  });
}

Action decodeElection(Decoder &d) {
  auto [leader, isLeader] = d.outPair();
  return mapMembers(d, leader, [=](Warp &warp, int lane, Mask members) {
    warp[isLeader][lane] = lane == getFirst(members);
    return getFirst(members);
  });
}

} // namespace

Action decodeExchange(Decoder &d) {
  if (d.name == "activemask" && d.take("b32"))
    return [result = d.out()](Warp &warp, Mask lanes) {
      forLanes(lanes, [&](int l) { warp[result][l] = lanes; });
    };
  return d.name == "shfl"    ? decodeShuffle(d)
         : d.name == "vote"  ? decodeVote(d)
         : d.name == "redux" ? decodeReduction(d)
         : d.name == "match" ? decodeMatch(d)
         : d.name == "elect" ? decodeElection(d)
                             : Action();
}

} // namespace tercet::sim
