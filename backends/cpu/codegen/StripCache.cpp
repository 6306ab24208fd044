#include "backends/cpu/codegen/StripCache.h"

#include "llvm/Support/FormatVariadic.h"

#include <mutex>

namespace tercet::cpu {

static std::mutex mutex;
static std::map<std::string, std::string> objects;

StripCache::StripCache(const Target &target, const CompileOptions &options)
    : suffix(llvm::formatv(" {0} {1} {2} {3}", llvm::join(target.features, ","),
                           target.tuning, options.isEnabled(kAlignment),
                           options.checkAlignment)),
      isDumping(!options.dumpDirectory.empty()) {}

bool StripCache::find(const Strip &strip) const {
  std::scoped_lock lock(mutex);
  return !isDumping && objects.contains(strip.getName() + suffix);
}

std::string StripCache::keep(const Strip &strip, std::string fresh) const {
  std::scoped_lock lock(mutex);
  return objects.try_emplace(strip.getName() + suffix, std::move(fresh))
      .first->second;
}

} // namespace tercet::cpu
