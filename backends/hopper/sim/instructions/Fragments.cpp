#include "backends/hopper/sim/instructions/Fragments.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

#include <cstring>

namespace tercet::sim {

constexpr int kMaxColumns = 256;

Product::Product(Decoder &d, int m)
    : sum(d.takeType()), a(d.takeType()), b(d.takeType()),
      saturates(d.take("satfinite")) {
  std::pair<std::string_view, std::string_view> sizes =
      absl::StrSplit(d.takeStarting(absl::StrCat("m", m, "n")), 'k');
  d.require(absl::SimpleAtoi(sizes.first, &n) &&
                absl::SimpleAtoi(sizes.second, &k) && n > 0 && n % 8 == 0 &&
                n <= kMaxColumns && k > 0 && k <= 32,
            "its shape is not modelled");
  std::string types = absl::StrCat(sum.name, ".", a.name, ".", b.name);
  bool isByte = a.bits == 8 && b.bits == 8 && a.count == 1 && b.count == 1;
  bool isInteger = isByte && !a.format && !b.format && sum.name == "s32";
  bool isFp8 = isByte && a.format && b.format &&
               (sum.name == "f32" || sum.name == "f16");
  d.require(isInteger || isFp8 || types == "f32.f16.f16" ||
                types == "f16.f16.f16" || types == "f32.bf16.bf16" ||
                types == "f32.tf32.tf32",
            "its types are not modelled");
  d.require(!saturates || isInteger);
}

std::vector<Line> Product::readLines(Warp &warp, const Slots &slots,
                                     int count) {
  std::vector<Line> lines(count);
  int groups = count / 8;
  for (int i = 0; i < std::ssize(slots); ++i)
    for (int lane = 0; lane < kLanes; ++lane)
      std::memcpy(
          &lines[i % groups * 8 + lane / 4][i / groups * 16 + lane % 4 * 4],
          &warp[slots[i]][lane], 4);
  return lines;
}

/// With the lines along the inner dimension.
static std::vector<double> decode(const std::vector<Line> &lines, int depth,
                                  Type type) {
  std::vector<double> values(lines.size() * depth);
  for (size_t line = 0; line < lines.size(); ++line)
    for (int i = 0; i < depth; ++i) {
      // The last element is read with the bytes before it.
      int start = i * type.bits / 8, first = std::min(start, 28);
      uint32_t word = 0;
      std::memcpy(&word, &lines[line][first], sizeof(word));
      values[i * lines.size() + line] =
          type.toReal(word >> (start - first) * 8);
    }
  return values;
}

void Product::multiply(Warp &warp, const std::vector<Line> &rows,
                       const std::vector<Line> &columns, const Slots &addends,
                       const Slots &results, int scale) const {
  std::vector<double> left = decode(rows, k, a), right = decode(columns, k, b);
  std::vector<double> sums(size_t{kRows} * n);
  for (int row = 0; row < kRows; ++row)
    for (int i = 0; i < k; ++i) {
      double factor = scale * left[i * kRows + row];
      for (int column = 0; column < n; ++column)
        sums[row * n + column] += factor * right[i * n + column];
    }

  // A lane's elements go by pairs of columns, then by its two rows.
  int perRegister = 32 / sum.bits;
  for (int slot = 0; slot < std::ssize(results); ++slot)
    for (int lane = 0; lane < kLanes; ++lane) {
      uint64_t packed = 0;
      for (int part = 0; part < perRegister; ++part) {
        int i = slot * perRegister + part;
        double total = sums[(i / 2 % 2 * 8 + lane / 4) * n + i / 4 * 8 +
                            lane % 4 * 2 + i % 2];
        if (!addends.empty())
          total += sum.toReal(warp[addends[slot]][lane] >> part * sum.bits);
        packed |= (sum.format  ? sum.format->encode(total)
                   : saturates ? sum.clamp(static_cast<int64_t>(total))
                               : static_cast<int64_t>(total))
                  << part * sum.bits;
      }
      warp[results[slot]][lane] = packed;
    }
}

} // namespace tercet::sim
