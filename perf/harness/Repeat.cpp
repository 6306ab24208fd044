// Lets Python time a C function without timing itself.

#include <cstdint>

/// A function with fewer arguments ignores the rest, on x86-64.
using Function = void *(void *, void *, void *, void *, void *, void *, void *,
                        void *);

/// Stops at the first error, which is any result but null, and gives it.
extern "C" void *repeat(Function *function, void *const *x, int64_t count) {
  void *error = nullptr;
  while (!error && count-- > 0)
    error = function(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]);
  return error;
}
