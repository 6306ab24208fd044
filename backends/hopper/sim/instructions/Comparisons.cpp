#include "backends/hopper/sim/instructions/Families.h"

#include <cmath>

namespace tercet::sim {
namespace {

enum Relation : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

class Comparison {
public:
  explicit Comparison(Decoder &d) : type(d.takeType()), flushes(d.take("ftz")) {
    constexpr int kUnequal = kLess | kGreater;
    static const ptx::ByName<int> kOrdered = {
        {"eq", kEqual},   {"ne", kUnequal},       {"lt", kLess},
        {"gt", kGreater}, {"le", kLess | kEqual}, {"ge", kGreater | kEqual}};
    static const ptx::ByName<int> kOthers = {{"lo", kLess},
                                             {"ls", kLess | kEqual},
                                             {"hi", kGreater},
                                             {"nan", kUnordered},
                                             {"hs", kGreater | kEqual},
                                             {"num", kUnequal | kEqual}};
    for (const auto &[name, relations] : kOrdered)
      if (accepted == 0)
        accepted = d.take(name)                        ? relations
                   : type.format && d.take(name + "u") ? relations | kUnordered
                                                       : 0;
    for (const auto &[name, relations] : kOthers)
      if (accepted == 0 && d.take(name))
        accepted = relations;
    d.require(accepted != 0);
    combiner = d.takeAny({"and", "or", "xor"});
  }

  /// Takes the operands that follow the results.
  void takeOperands(Decoder &d) {
    a = d.in(type);
    b = d.in(type);
    if (!combiner.empty())
      c = d.predicate();
  }

  bool holds(Warp &warp, int lane, int element) const {
    uint64_t x = warp[a][lane] >> element * type.bits;
    uint64_t y = warp[b][lane] >> element * type.bits;
    if (!type.format)
      return accepted & relate(type.toInteger(x), type.toInteger(y));
    return accepted & relate(type.toReal(flushes ? type.format->flush(x) : x),
                             type.toReal(flushes ? type.format->flush(y) : y));
  }

  bool combine(Warp &warp, int lane, bool outcome) const {
    if (combiner.empty())
      return outcome;
    bool other = (warp[c.slot][lane] & 1) != c.isNegated;
    return combiner == "and"  ? outcome && other
           : combiner == "or" ? outcome || other
                              : outcome != other;
  }

  Type type;

private:
  static Relation relate(auto x, auto y) {
    return x < y ? kLess : x == y ? kEqual : x > y ? kGreater : kUnordered;
  }

  bool flushes;
  int accepted = 0;
  std::string combiner;
  Slot a = 0;
  Slot b = 0;
  Predicate c;
};

Action decodeSetp(Decoder &d) {
  Comparison test(d);
  auto [first, second] = d.outPair();
  test.takeOperands(d);
  return [=](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      bool holds = test.holds(warp, l, 0);
      bool other = test.combine(
          warp, l, test.type.count == 2 ? test.holds(warp, l, 1) : !holds);
      warp[first][l] = test.combine(warp, l, holds);
      warp[second][l] = other;
    });
  };
}

Action decodeSet(Decoder &d) {
  Type type = d.takeType();
  Comparison test(d);
  Slot result = d.out();
  test.takeOperands(d);
  int bits = type.getBits() / test.type.count;
  uint64_t truth = type.format ? type.format->encode(1) : truncate(-1, bits);
  return [=](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      uint64_t all = 0;
      for (int i = 0; i < test.type.count; ++i)
        if (test.combine(warp, l, test.holds(warp, l, i)))
          all |= truth << i * bits;
      warp[result][l] = all;
    });
  };
}

Action decodeTestp(Decoder &d) {
  std::string kind(d.takeAny(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"}));
  Type type = d.takeType();
  d.require(!kind.empty() && type.format && type.bits >= 32);
  return d.map(
      [=](uint64_t a) {
        double value = type.toReal(a);
        bool isSubnormal =
            value != 0 && type.toReal(type.format->flush(a)) == 0;
        return kind == "finite"       ? std::isfinite(value)
               : kind == "infinite"   ? std::isinf(value)
               : kind == "number"     ? !std::isnan(value)
               : kind == "notanumber" ? std::isnan(value)
               : kind == "subnormal"  ? isSubnormal
                                      : std::isfinite(value) && !isSubnormal;
      },
      type);
}

} // namespace

Action decodeComparison(Decoder &d) {
  return d.name == "setp"    ? decodeSetp(d)
         : d.name == "set"   ? decodeSet(d)
         : d.name == "testp" ? decodeTestp(d)
                             : Action();
}

} // namespace tercet::sim
