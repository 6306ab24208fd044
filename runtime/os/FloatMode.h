#ifndef TERCET_RUNTIME_OS_FLOATMODE_H
#define TERCET_RUNTIME_OS_FLOATMODE_H

#include <cfenv>

namespace tercet::os {

/// While this exists, the thread rounds to nearest, keeps subnormal numbers and
/// traps on nothing, whatever the application has chosen. Threads that start
/// meanwhile inherit that mode. Afterwards the application has its own mode and
/// exception flags back.
class DefaultFloatMode {
public:
  DefaultFloatMode() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  ~DefaultFloatMode() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_FLOATMODE_H
