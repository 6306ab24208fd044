#include "backends/hopper/sim/instructions/Families.h"

#include <algorithm>

namespace tercet::sim {
namespace {

using Int = __int128;

/// Each element of a packed type is computed by itself.
template <typename Compute>
Action mapBinary(Decoder &d, Type type, Compute compute) {
  return d.map(
      [=](uint64_t a, uint64_t b) {
        uint64_t result = compute(type.toInteger(a), type.toInteger(b));
        if (type.count == 1)
          return result;
        uint64_t high = compute(type.toInteger(a >> type.bits),
                                type.toInteger(b >> type.bits));
        return truncate(result, type.bits) | high << type.bits;
      },
      type, type);
}

/// The part of a product that `.lo`, `.hi` or `.wide` picks.
struct Product {
  Product(Decoder &d, Type type) : type(type), result(type) {
    std::string_view part = d.takeAny({"lo", "hi", "wide"});
    d.require(!part.empty() && type.count == 1 &&
              (part != "wide" || type.bits < 64));
    shift = part == "hi" ? type.bits : 0;
    result.bits *= part == "wide" ? 2 : 1;
  }

  uint64_t operator()(uint64_t a, uint64_t b) const {
    return static_cast<unsigned __int128>(type.toInteger(a)) *
               type.toInteger(b) >>
           shift;
  }

  Type type;
  Type result;
  int shift;
};

/// `add`, `sub` and `mad`, with a carry in, out or both.
Action decodeWithCarry(Decoder &d, Type type) {
  bool carriesIn = d.name.ends_with('c'), carriesOut = d.take("cc");
  bool subtracts = d.name.starts_with("sub");
  std::optional<Product> product;
  if (d.name.starts_with("mad"))
    product.emplace(d, type);
  Slot result = d.out(), a = d.in(type), b = d.in(type);
  Slot c = product ? d.in(type) : b;
  return [=](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int l) {
      Int x = truncate(
          product ? (*product)(warp[a][l], warp[b][l]) : warp[a][l], type.bits);
      Int y = Int{truncate(warp[c][l], type.bits)} +
              (carriesIn && warp.carries & only(l));
      Int total = subtracts ? x - y : x + y;
      warp[result][l] = total;
      if (carriesOut)
        warp.carries =
            (warp.carries & ~only(l)) | (total >> type.bits != 0 ? only(l) : 0);
    });
  };
}

/// `dp4a` and `dp2a`.
Action decodeDot(Decoder &d) {
  int count = d.name == "dp4a" ? 4 : 2;
  int skipped = count == 2 && d.takeAny({"lo", "hi"}) == "hi" ? 16 : 0;
  Type left{"", 32 / count, d.takeType().isSigned};
  Type right{"", 8, d.takeType().isSigned};
  return d.map(
      [=](uint64_t a, uint64_t b, uint64_t c) {
        for (int i = 0; i < count; ++i)
          c += left.extend(a >> (i * left.bits)) *
               right.extend(b >> (skipped + i * 8));
        return c;
      },
      kB32, kB32, kB32);
}

} // namespace

Action decodeIntegerArithmetic(Decoder &d) {
  if (d.name == "dp4a" || d.name == "dp2a")
    return decodeDot(d);
  if (!d.isAmong({"add", "sub", "mul", "mad", "addc", "subc", "madc", "div",
                  "rem", "min", "max", "abs", "neg"}) ||
      !d.peekType() || d.peekType()->format)
    return {};
  Type type = d.takeType();
  if (d.name.ends_with('c') || d.has("cc"))
    return decodeWithCarry(d, type);
  if (d.name == "add" || d.name == "sub") {
    Int sign = d.name == "add" ? 1 : -1;
    if (d.take("sat"))
      return mapBinary(d, type,
                       [=](Int a, Int b) { return type.clamp(a + sign * b); });
    return mapBinary(d, type, [=](Int a, Int b) { return a + sign * b; });
  }
  if (d.name == "mul")
    return d.map(Product(d, type), type, type);
  if (d.name == "mad") {
    Product product(d, type);
    return d.map(
        [=](uint64_t a, uint64_t b, uint64_t c) { return product(a, b) + c; },
        type, type, product.result);
  }
  if (d.name == "min" || d.name == "max")
    return mapBinary(
        d, type,
        [isMax = d.name == "max", relu = d.take("relu")](Int a, Int b) {
          Int chosen = (a < b) == isMax ? b : a;
          return relu && chosen < 0 ? 0 : chosen;
        });
  d.require(type.count == 1);
  // The result of a division by zero is unspecified, but is no fault.
  if (d.name == "div")
    return mapBinary(d, type, [](Int a, Int b) { return b == 0 ? -1 : a / b; });
  if (d.name == "rem")
    return mapBinary(d, type, [](Int a, Int b) { return b == 0 ? -1 : a % b; });
  return d.map(
      [=, negates = d.name == "neg"](uint64_t a) {
        return negates || type.toInteger(a) < 0 ? -a : a;
      },
      type);
}

} // namespace tercet::sim
