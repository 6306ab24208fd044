// Bounds must hold whatever a device may compute.

#include "reference/interpreter/scalar/Operations.h"
#include "reference/interpreter/scalar/Reductions.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace tercet::reference {
namespace {

ScalarType getType(std::string_view name) {
  const FloatFormat *format = FloatFormat::find(name);
  return {format->width, format};
}

bool allows(const Scalar &bounds, ScalarType type, const Scalar &value) {
  if (bounds.state == State::Unspecified ||
      (bounds.low == -HUGE_VAL && bounds.high == HUGE_VAL && bounds.mayBeNaN))
    return true;
  if (bounds.isExact())
    return value.state != State::Unspecified &&
           bounds.getBits(type) == value.getBits(type);
  if (type.format)
    return std::isnan(value.real)
               ? bounds.mayBeNaN
               : bounds.low <= value.real && value.real <= bounds.high;
  return static_cast<double>(type.toUnsigned(value.integer - bounds.integer -
                                             static_cast<Int>(bounds.low))) <=
         bounds.high - bounds.low;
}

/// An operand as the reference has it, and as a device might.
struct Pair {
  Scalar own, other;
};

class Draws {
public:
  Pair draw(ScalarType type) {
    return type.format ? drawFloats(*type.format) : drawIntegers(type);
  }

private:
  int below(int count) { return static_cast<int>(random() % count); }

  Pair drawIntegers(ScalarType type) {
    Int own = type.wrap(below(2) == 0 ? below(9) - 4 : random());
    int low = -below(2) * below(5), high = below(2) * below(5);
    return {Scalar::near(own, low, high),
            Scalar::ofInteger(type.wrap(own + low + below(high - low + 1)))};
  }

  Pair drawFloats(const FloatFormat &format) {
    const double edges[] = {
        0,     -0.0,           1,        -1,        0.5, 2.5, -3, 1.57, 127.5,
        1e-40, format.largest, HUGE_VAL, -HUGE_VAL, NAN};
    double centre = below(2) == 0 ? edges[below(std::size(edges))]
                                  : (below(2001) - 1000) / 100.0;
    double spread = std::ldexp(1.0, 2 - below(24));
    double points[4];
    for (double &point : points) {
      point = format.round(below(8) == 0 ? edges[below(std::size(edges))]
                           : below(3) == 0
                               ? centre
                               : centre + spread * (below(201) - 100) / 100);
      if (std::isnan(point) && format.specials == FloatFormat::Specials::None)
        point = 0;
      point = format.decode(format.encode(point));
    }
    Scalar own = Scalar::ofReal(points[0]);
    if (below(3) == 0)
      return {own, own};
    Scalar bounded = own;
    for (double point : points)
      bounded = bounded.join({format.width, &format}, Scalar::ofReal(point));
    return {bounded, Scalar::ofReal(points[below(4)])};
  }

  std::mt19937_64 random{1};
};

void expectSound(std::string_view name, ScalarFunction function, ScalarType a,
                 ScalarType b, ScalarType result) {
  Draws draws;
  for (int trial = 0; trial < 4000; ++trial) {
    Pair x = draws.draw(a), y = draws.draw(b), z = draws.draw(b);
    Scalar bounds = function({a, result, x.own, y.own, z.own});
    for (Scalar Pair::*side : {&Pair::own, &Pair::other}) {
      auto pin = [&](const Pair &pair, ScalarType type) {
        return Scalar::ofBits(type, (pair.*side).getBits(type));
      };
      Scalar value = function({a, result, pin(x, a), pin(y, b), pin(z, b)});
      ASSERT_TRUE(allows(bounds, result, value))
          << name << " of " << a.width << " bits: " << (x.*side).real << " in ["
          << x.own.low << ", " << x.own.high << "] and " << (y.*side).real
          << " in [" << y.own.low << ", " << y.own.high << "] give "
          << value.real << ", outside [" << bounds.low << ", " << bounds.high
          << "]";
    }
  }
}

ScalarFunctions list(void (*add)(ScalarFunctions &)) {
  ScalarFunctions table;
  add(table);
  return table;
}

constexpr std::string_view kFloats[] = {
    "f64", "f32", "f16", "f8E4M3FN", "f8E5M2FNUZ", "f8E8M0FNU", "f4E2M1FN"};
constexpr ScalarType kIntegers[] = {{1}, {4}, {8}, {64}};

TEST(Bounds, HoldForFloatFunctions) {
  for (auto *family : {addFloatArithmetic, addMathFunctions})
    for (auto [name, function] : list(family))
      for (std::string_view format : kFloats) {
        ScalarType type = getType(format);
        expectSound(name, function, type,
                    name == "math.fpowi" ? ScalarType{4} : type, type);
      }
}

TEST(Bounds, HoldForIntegerArithmetic) {
  for (auto [name, function] : list(addIntegerArithmetic))
    for (ScalarType type : kIntegers)
      expectSound(name, function, type, type, type);
}

TEST(Bounds, HoldForComparisons) {
  std::vector<ScalarType> types(std::begin(kIntegers), std::end(kIntegers));
  std::ranges::transform(kFloats, std::back_inserter(types), getType);
  for (auto [name, function] : list(addComparisons))
    for (ScalarType type : types)
      if (name == "arith.select")
        expectSound(name, function, {1}, type, type);
      else if (name.starts_with("arith.cmpi") == !type.format)
        expectSound(name, function, type, type, {1});
}

TEST(Bounds, HoldForCasts) {
  ScalarFunctions casts = list(addCasts);
  auto expect = [&](std::string_view name, ScalarType from, ScalarType to) {
    expectSound(name, casts.at(name), from, from, to);
  };
  for (ScalarType integer : kIntegers) {
    for (ScalarType other : kIntegers)
      for (std::string_view name : {"arith.index_cast", "arith.index_castui"})
        expect(name, integer, other);
    for (std::string_view format : kFloats) {
      expect("arith.sitofp", integer, getType(format));
      expect("arith.uitofp", integer, getType(format));
      expect("arith.fptosi", getType(format), integer);
      expect("arith.fptoui", getType(format), integer);
    }
  }
  for (std::string_view format : kFloats) {
    ScalarType type = getType(format);
    expect("arith.truncf", getType("f64"), type);
    expect("arith.extf", type, getType("f64"));
    expect("arith.bitcast", type, {type.width});
    expect("arith.bitcast", {type.width}, type);
  }
}

TEST(Bounds, HoldForAFusedMultiplyAdd) {
  ScalarFunctions table = list(addFloatArithmetic);
  ScalarType f32 = getType("f32");
  float x = 1 + 0x1p-12F, rounded = x * x;
  Scalar a = Scalar::ofReal(x), c = Scalar::ofReal(rounded);
  Scalar product = table.at("arith.mulf")({f32, f32, a, a, a});
  Scalar rest = table.at("arith.subf")({f32, f32, product, c, c});
  EXPECT_EQ(rest.low, 0);
  EXPECT_EQ(rest.high, std::fma(x, x, -rounded));
  EXPECT_EQ(rest.high, 0x1p-24);
}

template <typename Total>
Scalar reduce(const std::vector<float> &terms) {
  Total total;
  for (float term : terms)
    total.add(Scalar::ofReal(term));
  return total.finish(*FloatFormat::find("f32"));
}

/// In the given order, sorted each way and shuffled, with 1 and with 16 lanes.
template <typename Total, typename Combine>
void expectAnyOrder(std::vector<float> terms, float neutral, Combine combine) {
  Scalar bounds = reduce<Total>(terms);
  for (int order = 0; order < 4; ++order) {
    for (size_t width : {1, 16}) {
      std::vector<float> lanes(width, neutral);
      for (size_t i = 0; i < terms.size(); ++i)
        lanes[i % width] = combine(lanes[i % width], terms[i]);
      float total =
          std::accumulate(lanes.begin(), lanes.end(), neutral, combine);
      EXPECT_TRUE(allows(bounds, getType("f32"), Scalar::ofReal(total)))
          << total << " is outside [" << bounds.low << ", " << bounds.high
          << "]";
    }
    if (order == 0)
      std::ranges::sort(terms);
    else if (order == 1)
      std::ranges::reverse(terms);
    else
      std::ranges::shuffle(terms, std::mt19937(1));
  }
}

TEST(Sum, HoldsInAnyOrder) {
  std::vector<float> stagnating(100000, 1);
  stagnating.front() = 0x1p24F;
  stagnating.back() = -0x1p24F;
  for (const std::vector<float> &terms : {stagnating,
                                          std::vector(1000000, 0.1F),
                                          {3e38F, 3e38F, -3e38F, -3e38F},
                                          {-HUGE_VALF, 3e38F, 3e38F},
                                          {1e-45F, 1, -1}})
    expectAnyOrder<Sum>(terms, 0, std::plus());
}

TEST(Sum, IsExactWhereNoOrderRounds) {
  EXPECT_TRUE(reduce<Sum>(std::vector(1000000, 0.75F)).isExact());
  EXPECT_FALSE(reduce<Sum>({0x1p24F, 1, -0x1p24F}).isExact());
}

TEST(Product, HoldsInAnyOrder) {
  for (const std::vector<float> &factors : {std::vector(1000, 1.01F),
                                            {1e-30F, 1e30F, 1e-30F, 1e30F},
                                            {1e-20F, 1e25F, 1e-24F},
                                            {HUGE_VALF, 1e-30F, 1e-30F},
                                            {-2, 0, 3}})
    expectAnyOrder<Product>(factors, 1, std::multiplies());
  EXPECT_LT(reduce<Product>({1.1F, 2.3F, -0.7F}).getRadius(), 1e-6);
}

} // namespace
} // namespace tercet::reference
