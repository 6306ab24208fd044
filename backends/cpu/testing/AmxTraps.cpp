// Carries out AMX's instructions where the CPU finds them illegal, as Intel's
// manual describes them. With this library preloaded, any x86-64 machine runs
// the code that LLVM generates for tiles, and so tests its tile configuration
// and registers. What would fault on hardware ends the process.

#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <ucontext.h>

namespace {

constexpr int kTiles = 8, kMostRows = 16, kMostWords = 16;

/// As `ldtilecfg` reads it.
struct Configuration {
  uint8_t palette;
  uint8_t startRow;
  std::array<uint8_t, 14> reserved;
  std::array<uint16_t, 16> rowBytes;
  std::array<uint8_t, 16> rows;
};

using Tile = std::array<std::array<uint32_t, kMostWords>, kMostRows>;

[[gnu::tls_model("initial-exec")]] thread_local Configuration configuration;
[[gnu::tls_model("initial-exec")]] thread_local std::array<Tile, kTiles> tiles;

void require(bool holds, const char *rule) {
  if (holds)
    return;
  std::fprintf(stderr, "AMX would fault: %s\n", rule);
  std::_Exit(EXIT_FAILURE);
}

/// The field `pp` of a VEX prefix.
enum class Prefix : uint8_t { None, X66, Xf3, Xf2 };

struct Instruction {
  uint8_t opcode = 0;
  Prefix prefix = Prefix::None;
  /// The three register fields.
  int reg = 0;
  int rm = 0;
  int vvvv = 0;
  bool hasMemory = false;
  /// The base and displacement, and the scaled index, which is a tile's stride.
  char *address = nullptr;
  int64_t index = 0;
  int length = 0;
};

Instruction decode(const greg_t *registers) {
  constexpr std::array kByNumber = {
      REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  constexpr int kThreeByteVex = 0xC4, kMap0F38 = 2, kNoIndex = 4, kNoBase = 5;
  const auto *code = std::bit_cast<const uint8_t *>(registers[REG_RIP]);
  require(code[0] == kThreeByteVex && (code[1] & 0x1F) == kMap0F38,
          "the instruction is not one of AMX's");
  int highIndex = (~code[1] >> 6 & 1) * 8, highBase = (~code[1] >> 5 & 1) * 8;
  int mode = code[4] >> 6;
  Instruction found{.opcode = code[3],
                    .prefix = static_cast<Prefix>(code[2] & 3),
                    .reg = code[4] >> 3 & 7,
                    .rm = code[4] & 7,
                    .vvvv = ~code[2] >> 3 & 15,
                    .hasMemory = mode != 3,
                    .length = 5};
  if (!found.hasMemory)
    return found;
  int base = found.rm;
  if (found.rm == kNoIndex) {
    uint8_t sib = code[found.length++];
    base = sib & 7;
    if (int index = (sib >> 3 & 7) + highIndex; index != kNoIndex)
      found.index = registers[kByNumber[index]] << (sib >> 6);
  }
  require(mode != 0 || base != kNoBase, "addresses here have a base register");
  int32_t displacement = 0;
  if (mode == 1)
    displacement = std::bit_cast<int8_t>(code[found.length]) + 0;
  if (mode == 2)
    std::memcpy(&displacement, code + found.length, sizeof displacement);
  found.length += mode * mode;
  found.address = std::bit_cast<char *>(registers[kByNumber[base + highBase]]) +
                  displacement;
  return found;
}

void configure(const char *from) {
  std::memcpy(&configuration, from, sizeof configuration);
  require(configuration.palette == 1 && configuration.startRow == 0 &&
              configuration.reserved == decltype(configuration.reserved){},
          "a configuration has palette 1, and then zeros");
  for (size_t i = 0; i < configuration.rows.size(); ++i) {
    int rows = configuration.rows[i], bytes = configuration.rowBytes[i];
    require((rows == 0) == (bytes == 0) && (i < kTiles || rows == 0) &&
                rows <= kMostRows && bytes <= kMostWords * 4,
            "a tile's shape is valid");
  }
  tiles = {};
}

Tile &getTile(int number) {
  require(number < kTiles && configuration.rows[number] != 0 &&
              configuration.rowBytes[number] % 4 == 0,
          "a tile is configured before its use");
  return tiles[number];
}

float flush(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value)
                                                : value;
}

uint32_t addPairs(uint32_t sum, uint32_t x, uint32_t y) {
  auto total = std::bit_cast<float>(sum);
  for (int shift : {16, 0}) {
    auto widen = [&](uint32_t word) {
      return flush(std::bit_cast<float>(word << shift & 0xFFFF0000));
    };
    total = flush(std::fma(widen(x), widen(y), flush(total)));
  }
  return std::bit_cast<uint32_t>(total);
}

uint32_t addBytes(uint32_t sum, uint32_t x, uint32_t y, Prefix signs) {
  bool isXSigned = signs == Prefix::Xf2 || signs == Prefix::Xf3;
  bool isYSigned = signs == Prefix::Xf2 || signs == Prefix::X66;
  for (int shift = 0; shift < 32; shift += 8) {
    auto widen = [&](uint32_t word, bool isSigned) {
      uint32_t byte = word >> shift & 0xFF;
      return isSigned ? (byte ^ 0x80) - 0x80 : byte;
    };
    sum += widen(x, isXSigned) * widen(y, isYSigned);
  }
  return sum;
}

void multiply(const Instruction &at, bool takesBf16) {
  Tile &c = getTile(at.reg), &a = getTile(at.rm), &b = getTile(at.vvvv);
  const auto &rows = configuration.rows;
  const auto &bytes = configuration.rowBytes;
  require(&a != &b && &a != &c && &b != &c, "a product has three tiles");
  require(rows[at.reg] == rows[at.rm] && bytes[at.reg] == bytes[at.vvvv] &&
              bytes[at.rm] == 4 * rows[at.vvvv],
          "the shapes of a product agree");
  for (int m = 0; m < rows[at.reg]; ++m)
    for (int k = 0; k < rows[at.vvvv]; ++k)
      for (int n = 0; n < bytes[at.reg] / 4; ++n)
        c[m][n] = takesBf16 ? addPairs(c[m][n], a[m][k], b[k][n])
                            : addBytes(c[m][n], a[m][k], b[k][n], at.prefix);
}

void move(const Instruction &at) {
  Tile &tile = getTile(at.reg);
  for (int row = 0; row < configuration.rows[at.reg]; ++row) {
    void *memory = at.address + row * at.index, *line = tile[row].data();
    bool stores = at.prefix == Prefix::Xf3;
    std::memcpy(stores ? memory : line, stores ? line : memory,
                configuration.rowBytes[at.reg]);
  }
}

void onIllegalInstruction(int /*signal*/, siginfo_t * /*information*/,
                          void *context) {
  constexpr uint8_t kState = 0x49, kMove = 0x4B, kBf16 = 0x5C, kBytes = 0x5E;
  greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
  Instruction at = decode(registers);
  if (at.opcode == kState && at.prefix == Prefix::Xf2)
    getTile(at.reg) = {};
  else if (at.opcode == kState && at.prefix == Prefix::None && at.hasMemory)
    configure(at.address + at.index);
  else if (at.opcode == kState && at.prefix == Prefix::None)
    configuration = {};
  else if (at.opcode == kMove)
    move(at);
  else if (at.opcode == kBytes ||
           (at.opcode == kBf16 && at.prefix == Prefix::Xf3))
    multiply(at, at.opcode == kBf16);
  else
    require(false, "the instruction is one that Tercet uses");
  registers[REG_RIP] += at.length;
}

} // namespace

/// Puts our handler in the place of the one with which `tercet` reports a
/// crash.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int sigaction(int signal, const struct sigaction *action,
                         struct sigaction *before) noexcept {
  struct sigaction ours{};
  ours.sa_sigaction = onIllegalInstruction;
  ours.sa_flags = SA_SIGINFO;
  auto *next =
      reinterpret_cast<decltype(sigaction) *>(dlsym(RTLD_NEXT, "sigaction"));
  return next(signal, signal == SIGILL && action ? &ours : action, before);
}
