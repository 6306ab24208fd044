#include "compiler/frontend/symbolic/Expr.h"
#include "compiler/frontend/symbolic/Facts.h"

#include "gtest/gtest.h"

#include <random>

namespace tercet::symbolic {
namespace {

const Expr a = Expr::symbol(0), b = Expr::symbol(1), c = Expr::symbol(2);

TEST(Expr, PolynomialsHaveOneForm) {
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(b * 3 * a + 1 - a * b, 1 + 2 * a * b);
  EXPECT_EQ(a - a, 0);
  EXPECT_NE(a * b, a * c);
}

TEST(Expr, ConstantsNeverWrap) {
  Expr huge = product({int64_t{1} << 32, int64_t{1} << 32});
  EXPECT_NE(huge, 0);
  EXPECT_EQ(huge.getInt64(), std::nullopt);
  EXPECT_EQ(floorDiv(huge, 4).getInt64(), int64_t{1} << 62);
}

TEST(Expr, DividesExactly) {
  EXPECT_EQ(divideExactly(a * b * 384, b * a * 32), Expr(12));
  EXPECT_EQ(divideExactly(a * (b + c) * 6, 2 * b + 2 * c), a * 3);
  EXPECT_EQ(divideExactly(a * 6, 4), std::nullopt);
  EXPECT_EQ(divideExactly(a + 1, a), std::nullopt);
  EXPECT_EQ(divideExactly(a, 0), std::nullopt);
}

TEST(Expr, EqualConvolutionsGiveEqualSizes) {
  auto convolve = [](const Expr &size, int kernel, int stride) {
    return floorDiv(size + kernel / 2 * 2 - kernel, stride) + 1;
  };
  EXPECT_EQ(convolve(convolve(a, 3, 2), 7, 2), convolve(a, 1, 4));
  EXPECT_EQ(convolve(2 * a, 3, 2), a);
}

TEST(Expr, FoldsClampsOfSlices) {
  EXPECT_EQ(min(a, INT64_MAX), a);
  EXPECT_EQ(min(a + b, a + b + 1), a + b);
  EXPECT_EQ(min(min(a, 512), a), min(a, 512));
  EXPECT_EQ(min(floorDiv(a, 2), a), floorDiv(a, 2));
  EXPECT_EQ(equal(a * b, -1), 0);
  EXPECT_EQ(equal(2 * a, 1), 0);
}

TEST(Expr, ProductsOfManySumsStaySmall) {
  Expr result = 1;
  for (unsigned id = 0; id < 32; ++id)
    result = result * (Expr::symbol(id) + 1);
  EXPECT_LT(result.getWeight(), 100'000U);
}

TEST(Facts, UnifiesEqualSizes) {
  Facts facts;
  facts.assume(equal(c, b));
  facts.assume(equal(b, a + 1));
  EXPECT_EQ(facts.simplify(c), a + 1);
  facts.assume(equal(a, 7));
  EXPECT_EQ(facts.simplify(c * b), 64);
}

TEST(Facts, KnowsWhichSizesCannotBroadcast) {
  Facts facts;
  EXPECT_TRUE(facts.implies(equal(a, 1), equal(min(a, 512), 1)));
  EXPECT_TRUE(facts.implies(equal(min(a, 512), 1), equal(a, 1)));
  EXPECT_FALSE(facts.implies(equal(min(a, 1), 1), equal(a, 1)));
  EXPECT_FALSE(facts.implies(equal(a, 1), equal(b, 1)));
  EXPECT_TRUE(facts.implies(equal(broadcast(a, b), 1), equal(b, 1)));
}

TEST(Facts, LearnsRanges) {
  Facts facts;
  facts.assume(equal(min(a, 512), a));
  EXPECT_EQ(facts.getRange(a).max, 512);
  EXPECT_EQ(facts.simplify(min(a, 1024)), a);
  facts.assume(lessEqual(b, c));
  EXPECT_EQ(facts.simplify(max(c - b, 0)), c - b);
}

TEST(Facts, LearnsDivisibility) {
  Facts facts;
  facts.assume(equal(a, 4 * b));
  EXPECT_EQ(facts.simplify(floorDiv(a, 2) * 2), facts.simplify(a));
  EXPECT_EQ(facts.simplify(equal(a, 6)), 0);
}

/// Builds random expressions beside their values at one random point.
class Sampler {
public:
  explicit Sampler(unsigned seed) : random(seed) {
    for (int64_t &value : point)
      value = pick(6);
  }

  std::pair<Expr, int64_t> draw(int depth) {
    if (depth == 0) {
      int64_t choice = pick(6), constant = pick(9) - 3;
      if (choice >= 3)
        return {constant, constant};
      return {Expr::symbol(choice), point.at(choice)};
    }
    auto [x, xValue] = draw(depth - 1);
    auto [y, yValue] = draw(static_cast<int>(pick(depth)));
    switch (pick(9)) {
    case 0:
      return {x + y, xValue + yValue};
    case 1:
      return {x - y, xValue - yValue};
    case 2:
      return {x * y, xValue * yValue};
    case 3:
      return {min(x, y), std::min(xValue, yValue)};
    case 4:
      return {max(x, y), std::max(xValue, yValue)};
    case 5:
      return {equal(x, y), xValue == yValue};
    case 6:
      return {lessEqual(x, y), xValue <= yValue};
    case 7:
      return {select(less(x, 2), y, x), xValue < 2 ? yValue : xValue};
    default:
      return {floorDiv(x, max(y, 1)),
              llvm::divideFloorSigned(xValue, std::max<int64_t>(yValue, 1))};
    }
  }

  Expr evaluate(const Expr &expr) const {
    Facts facts;
    for (unsigned id = 0; id < point.size(); ++id)
      facts.assume(equal(Expr::symbol(id), point.at(id)));
    return facts.simplify(expr);
  }

private:
  int64_t pick(int count) { return static_cast<int64_t>(random() % count); }

  std::mt19937 random;
  std::array<int64_t, 3> point{};
};

TEST(Facts, TrueAssumptionsNeverChangeAValue) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Sampler sampler(seed);
    Facts facts;
    for (int round = 0; round < 4; ++round) {
      auto [x, xValue] = sampler.draw(3);
      auto [y, yValue] = sampler.draw(1);
      Expr simplified = facts.simplify(x);
      ASSERT_EQ(sampler.evaluate(simplified).getInt64(), xValue) << seed;
      Range range = facts.getRange(simplified);
      ASSERT_TRUE(range.min <= xValue && xValue <= range.max) << seed;
      facts.assume(round % 2         ? equal(x, y + (xValue - yValue))
                   : xValue < yValue ? less(x, y)
                                     : lessEqual(y, x));
    }
  }
}

} // namespace
} // namespace tercet::symbolic
