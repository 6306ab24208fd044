// Loads, stores and atomics.

#include "backends/hopper/sim/instructions/Families.h"

#include <cstring>

namespace tercet::sim {
namespace {

constexpr uint32_t kMaxBytes = 16;

/// The modifiers that the three have in common.
struct Form {
  Form(Decoder &d, bool isAtomic) : space(d.takeSpace()), type(d.takeType()) {
    std::string_view order = d.takeAny(
        {"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"});
    isStrong = isAtomic || (!order.empty() && order != "weak");
    acquires = order.starts_with("acq");
    releases = order == "release" || order == "acq_rel";
    std::string_view vector = d.takeAny({"v2", "v4", "v8"});
    count = vector.empty() ? 1 : vector[1] - '0';
    size = count * type.getBytes();
    d.require(size <= kMaxBytes && type.bits > 1);

    d.takeAny({"cta", "cluster", "gpu", "sys"});
    d.take("nc");
    d.takeAny({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
    hasPolicy = d.take("L2::cache_hint");
    d.takeStarting("L1::");
    d.takeAny({"L2::64B", "L2::128B", "L2::256B"});
  }

  /// After the other operands.
  void finish(Decoder &d, const Slots &values) const {
    d.require(values.size() == count, "the vector has the wrong length");
    if (hasPolicy)
      d.in(kB64);
  }

  uint64_t read(const char *bytes, size_t element) const {
    uint64_t value = 0;
    std::memcpy(&value, bytes + element * type.getBytes(), type.getBytes());
    return type.isSigned && type.count == 1 ? type.extend(value) : value;
  }
  void write(char *bytes, size_t element, uint64_t value) const {
    std::memcpy(bytes + element * type.getBytes(), &value, type.getBytes());
  }

  void noteRead(Warp &warp, int lane, const Place &place) const {
    if (place.block)
      place.block->shared.record(
          warp.access(lane, isStrong ? Use::StrongRead : Use::Read),
          place.address, size);
    if (!isStrong)
      return;
    auto flag = warp.cluster.flags.find(place.getGeneric());
    if (flag != warp.cluster.flags.end())
      acquires ? warp.ordering.acquire(flag->second)
               : warp.ordering.acquireRelaxed(flag->second);
  }

  void store(Warp &warp, int lane, const Place &place,
             const char *value) const {
    if (place.space == Space::Parameter)
      fail(CUDA_ERROR_INVALID_ADDRESS_SPACE,
           "a kernel's parameters cannot be written");
    if (place.block)
      place.block->shared.record(
          warp.access(lane, isStrong ? Use::StrongWrite : Use::Write),
          place.address, size, value);
    // The clocks are only for shared memory, which may be unused.
    if (isStrong && warp.cluster.agentNames.size() > 1) {
      Knowledge &flag = warp.cluster.flags[place.getGeneric()];
      releases ? warp.ordering.release(only(lane), flag)
               : warp.ordering.releaseRelaxed(flag);
    }
    if (place.space != Space::Local &&
        std::memcmp(place.bytes, value, size) != 0)
      ++warp.launch.progress;
    std::memcpy(place.bytes, value, size);
  }

  Space space;
  Type type;
  uint32_t count;
  uint32_t size;
  bool isStrong;
  bool acquires;
  bool releases;
  bool hasPolicy;
};

Action decodeLoad(Decoder &d) {
  Form form(d, /*isAtomic=*/false);
  Slots results = d.outs();
  Address address = d.address(form.space);
  form.finish(d, results);
  return [=](Warp &warp, Mask lanes) {
    uint64_t first = address.get(warp, getFirst(lanes));
    Traffic traffic(warp, form.size);
    forLanes(lanes, [&](int l) {
      Place place = address.locate(warp, l, form.size);
      form.noteRead(warp, l, place);
      traffic.add(l, place, /*isWrite=*/false);
      for (size_t i = 0; i < results.size(); ++i)
        warp[results[i]][l] = form.read(place.bytes, i);
    });
    if (form.isStrong)
      warp.poll(lanes, first);
  };
}

Action decodeStore(Decoder &d) {
  Form form(d, /*isAtomic=*/false);
  Address address = d.address(form.space);
  Slots values = d.ins(form.type);
  form.finish(d, values);
  return [=](Warp &warp, Mask lanes) {
    Traffic traffic(warp, form.size);
    forLanes(lanes, [&](int l) {
      std::array<char, kMaxBytes> bytes;
      for (size_t i = 0; i < values.size(); ++i)
        form.write(bytes.data(), i, warp[values[i]][l]);
      Place place = address.locate(warp, l, form.size);
      form.store(warp, l, place, bytes.data());
      traffic.add(l, place, /*isWrite=*/true);
    });
  };
}

uint64_t addFloats(Type type, uint64_t a, uint64_t b, bool flushes) {
  if (flushes)
    return kF32.flush(addFloats(type, kF32.flush(a), kF32.flush(b), false));
  uint64_t sums = 0;
  for (int shift = 0; shift < type.getBits(); shift += type.bits)
    sums |=
        type.format->encode(type.toReal(a >> shift) + type.toReal(b >> shift))
        << shift;
  return sums;
}

uint64_t combine(std::string_view op, Type type, uint64_t old, uint64_t b,
                 uint64_t c) {
  __int128 x = type.toInteger(old), y = type.toInteger(b);
  return op == "add"    ? x + y
         : op == "min"  ? std::min(x, y)
         : op == "max"  ? std::max(x, y)
         : op == "and"  ? x & y
         : op == "or"   ? x | y
         : op == "xor"  ? x ^ y
         : op == "exch" ? y
         : op == "inc"  ? (x >= y ? 0 : x + 1)
         : op == "dec"  ? (x == 0 || x > y ? y : x - 1)
                        : (x == y ? c : x);
}

/// `atom` and `red`.
Action decodeAtomic(Decoder &d) {
  std::string op(d.takeAny(
      {"add", "min", "max", "and", "or", "xor", "exch", "inc", "dec", "cas"}));
  Form form(d, /*isAtomic=*/true);
  Type type = form.type;
  d.take("noftz");
  d.require(type.format ? op == "add" : !op.empty() && type.count == 1);
  Slots results = d.name == "atom" ? d.outs() : Slots();
  Address address = d.address(form.space);
  Slots values = d.ins(type);
  Slot swapped = op == "cas" ? d.in(type) : 0;
  d.require(results.empty() || results.size() == values.size());
  form.finish(d, values);
  return [=](Warp &warp, Mask lanes) {
    uint64_t first = address.get(warp, getFirst(lanes));
    Traffic traffic(warp, form.size);
    auto update = [&](int l) {
      Place place = address.locate(warp, l, form.size);
      if (place.space != Space::Global && place.space != Space::Shared)
        fail(CUDA_ERROR_INVALID_ADDRESS_SPACE,
             "an atomic needs global or shared memory");
      form.noteRead(warp, l, place);
      std::array<char, kMaxBytes> bytes;
      for (size_t i = 0; i < values.size(); ++i) {
        uint64_t old = form.read(place.bytes, i), b = warp[values[i]][l];
        form.write(bytes.data(), i,
                   type.format ? addFloats(type, old, b,
                                           type.format == &kF32 && !place.block)
                               : combine(op, type, old, b, warp[swapped][l]));
      }
      for (size_t i = 0; i < results.size(); ++i)
        warp[results[i]][l] = form.read(place.bytes, i);
      form.store(warp, l, place, bytes.data());
      traffic.add(l, place, /*isWrite=*/false);
      traffic.add(l, place, /*isWrite=*/true);
    };
    // Lanes take turns in no order that a program may rely on.
    Mask later = only(static_cast<int>(warp.launch.random() % kLanes)) - 1;
    forLanes(lanes & ~later, update);
    forLanes(lanes & later, update);
    warp.poll(lanes, first);
  };
}

/// These only steer caches.
Action decodeHint(Decoder &d) {
  if (d.name == "prefetch") {
    d.require(!d.takeAny({"L1", "L2", "L2::evict_last", "L2::evict_normal",
                          "tensormap"})
                   .empty());
    d.address(d.takeSpace());
    return [](Warp &, Mask) {};
  }
  d.require(d.take("fractional") && d.take("b64"));
  while (!d.takeStarting("L2::evict_").empty())
    ;
  Slot policy = d.out();
  if (d.hasOperand())
    d.in(kB32);
  return [=](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) { warp[policy][l] = 0; });
  };
}

} // namespace

Action decodeMemoryAccess(Decoder &d) {
  return d.isAmong({"ld", "ldu"})                  ? decodeLoad(d)
         : d.name == "st"                          ? decodeStore(d)
         : d.isAmong({"atom", "red"})              ? decodeAtomic(d)
         : d.isAmong({"prefetch", "createpolicy"}) ? decodeHint(d)
                                                   : Action();
}

} // namespace tercet::sim
