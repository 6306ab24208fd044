#ifndef TERCET_BACKENDS_CPU_CODEGEN_STRIPCACHE_H
#define TERCET_BACKENDS_CPU_CODEGEN_STRIPCACHE_H

#include "backends/cpu/codegen/Strip.h"
#include "backends/cpu/codegen/Target.h"
#include "compiler/Options.h"

namespace tercet::cpu {

/// The objects of strip functions. They take longer to compile than most
/// programs, and are the same for all, so the process keeps them.
class StripCache {
public:
  StripCache(const Target &target, const CompileOptions &options);

  /// False while dumping, so that the dump is whole.
  bool find(const Strip &strip) const;
  /// Gives the strip's object, which is `fresh` if none was kept.
  std::string keep(const Strip &strip, std::string fresh) const;

private:
  /// All else that an object depends on.
  std::string suffix;
  bool isDumping;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_STRIPCACHE_H
