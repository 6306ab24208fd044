// Compiled by LLVM both for the host and for NVPTX. The two must agree.

#include <stdint.h>

enum { kResults = 64 };

typedef _Float16 Halves __attribute__((ext_vector_type(2)));
typedef uint8_t Bytes __attribute__((ext_vector_type(4)));
typedef int16_t Shorts __attribute__((ext_vector_type(2)));

#define BITS(type, value) __builtin_bit_cast(type, value)

struct Pair {
  uint64_t sum;
  int16_t steps[3];
};

__attribute__((noinline)) static struct Pair collatz(uint32_t n,
                                                     struct Pair p) {
  for (; n > 1; ++p.steps[n % 3])
    p.sum += n = n % 2 ? 3 * n + 1 : n / 2;
  return p;
}

__attribute__((noinline)) static uint64_t choose(uint64_t a, uint64_t b) {
  switch (a % 9) {
  case 0:
    return collatz(b % 1000, (struct Pair){a}).sum;
  case 1:
    return a / (b | 1);
  case 2:
    return collatz(b % 77, (struct Pair){b, {1, 2, 3}}).steps[1];
  case 3:
    return a % (b | 1);
  case 4:
    return a * a;
  case 5:
    return b >> 7;
  case 7:
    return ~b;
  default:
    return 5;
  }
}

static const int16_t kPrimes[] = {2, -3, 5, -7, 11, -13, 17, -19};

static uint64_t *computeIntegers(uint64_t a, uint64_t b, uint64_t *out) {
  uint32_t x = a, y = b;
  int32_t s = a, t = b;
  *out++ = choose(a, b);
  *out++ = (unsigned __int128)a * b >> 64;
  *out++ = (__int128)(int64_t)a * (int64_t)b >> (b & 127);
  *out++ =
      (((unsigned __int128)b << 64 | a) + ((unsigned __int128)a << 64 | b)) >>
      64;
  *out++ =
      (((unsigned __int128)b << 64 | a) - ((unsigned __int128)a << 64 | b)) >>
      64;
  *out++ = (int64_t)s * t + a;
  *out++ = s / 7 + x % 13;
  *out++ = (s | 1) / (t | 2) + (int16_t)s % (int16_t)(t | 2);
  *out++ = __builtin_popcountll(a) + 100 * __builtin_clz(x | 1) +
           10000 * __builtin_ctzll(b | 1024);
  *out++ = __builtin_bitreverse32(x) ^ __builtin_bitreverse64(b);
  *out++ = __builtin_bswap64(a) ^ __builtin_bswap32(y) ^ __builtin_bswap16(b);
  *out++ = __builtin_rotateleft32(x, y) ^ __builtin_rotateright64(a, b);
  *out++ = (s << 5 >> 20) + (a >> 13 & 0x7FF) + (int8_t)(b >> 24);
  *out++ = __builtin_elementwise_add_sat(s, t);
  *out++ = __builtin_elementwise_sub_sat(x, y);
  *out++ = BITS(uint32_t, BITS(Bytes, x).wzxy *BITS(Bytes, y));
  *out++ =
      BITS(uint32_t, __builtin_elementwise_max(
                         BITS(Shorts, x) + BITS(Shorts, y), BITS(Shorts, y)));
  uint8_t counts[16] = {0};
  for (uint64_t rest = a; rest != 0; rest >>= 4)
    ++counts[rest & 15];
  *out++ = counts[b & 15] + kPrimes[b >> 4 & 7];
  return out;
}

/// A NaN's bits differ between processors.
static uint64_t canonical(double value) {
  return value != value ? 1 : BITS(uint64_t, value);
}

static void computeFloats(uint64_t a, uint64_t b, uint64_t *out) {
  float x = BITS(float, (uint32_t)a), y = BITS(float, (uint32_t)b);
  double u = BITS(double, a), v = BITS(double, b);
  Halves g = BITS(Halves, (uint32_t)a), h = BITS(Halves, (uint32_t)b);
  Halves product = g * h, sum = g + h;
  __bf16 brain = x;
  double results[] = {x / y,
                      u / v,
                      __builtin_sqrtf(x),
                      __builtin_sqrt(u),
                      __builtin_fmaf(x, y, x),
                      __builtin_fma(u, v, u),
                      __builtin_elementwise_maximum(x, y),
                      __builtin_elementwise_minimum(u, v),
                      __builtin_copysignf(x, y),
                      __builtin_ceilf((int32_t)a / 64.0F),
                      __builtin_roundf((int16_t)a / 4.0F),
                      __builtin_rint((int16_t)b / 4.0),
                      (float)u,
                      (float)a,
                      (float)(int64_t)b,
                      (double)a,
                      (_Float16)x,
                      (_Float16)(int16_t)a,
                      brain,
                      product.x,
                      product.y,
                      sum.x,
                      (-sum).y};
  for (unsigned i = 0; i < sizeof(results) / sizeof(double); ++i)
    *out++ = canonical(results[i]);
  *out++ = (x < y) | !(u >= v) << 1 | (g.x == h.y) << 2 |
           __builtin_isinf(x) << 3 | __builtin_isnormal(u) << 4 |
           __builtin_isunordered(x, y) << 5;
  *out++ = __builtin_fabsf(x) < 2e9F ? (int32_t)x : 0;
  *out++ = u >= 0 && u < 1e19 ? (uint64_t)u : 0;
}

void compute(const uint64_t *inputs, uint64_t *outputs, uint32_t i) {
  uint64_t a = inputs[2 * i], b = inputs[2 * i + 1];
  computeFloats(a, b, computeIntegers(a, b, outputs + i * kResults));
}

#ifdef __NVPTX__
__attribute__((nvptx_kernel)) void kernel(const uint64_t *inputs,
                                          uint64_t *outputs) {
  compute(inputs, outputs,
          __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() +
              __nvvm_read_ptx_sreg_tid_x());
}
#endif
