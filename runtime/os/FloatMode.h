#ifndef TERCET_RUNTIME_OS_FLOATMODE_H
#define TERCET_RUNTIME_OS_FLOATMODE_H

#include <cfenv>
#include <fpu_control.h>
#include <optional>
#include <xmmintrin.h>

namespace tercet::os {

/// While this exists, the thread rounds to nearest, keeps subnormal numbers and
/// traps on nothing, whatever the application has chosen. Threads that start
/// meanwhile inherit that mode. Afterwards the application has its own mode and
/// exception flags back.
class DefaultFloatMode {
public:
  DefaultFloatMode() {
    fpu_control_t x87 = 0;
    _FPU_GETCW(x87);
    // Switching the whole environment takes longer than a small call does.
    if (x87 == _FPU_DEFAULT && (sse & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK)
      return;
    std::fegetenv(&saved.emplace());
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  ~DefaultFloatMode() {
    if (saved)
      std::fesetenv(&*saved);
    else
      _mm_setcsr(sse);
  }

private:
  unsigned sse = _mm_getcsr();
  /// Absent if the mode was the default already.
  std::optional<std::fenv_t> saved;
};

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_FLOATMODE_H
