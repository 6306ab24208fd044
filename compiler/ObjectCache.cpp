#include "compiler/ObjectCache.h"

#include "compiler/WriteFile.h"

#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/stat.h>

using namespace mlir;

namespace tercet {

namespace {

namespace fs = llvm::sys::fs;

constexpr uint64_t kDefaultMegabytes = 512;
/// Pruning lists them all.
constexpr uint64_t kMostEntries = 8192;
constexpr size_t kKeyBytes = 16, kLengthBytes = 8;

/// Each part follows its length.
std::string concatenate(ArrayRef<StringRef> parts) {
  std::string bytes;
  for (StringRef part : parts) {
    std::array<char, kLengthBytes> length;
    llvm::support::endian::write64le(length.data(), part.size());
    bytes.append(length.data(), length.size()).append(part);
  }
  return bytes;
}

std::string encode(StringRef name, const Objects &objects) {
  std::string bytes = concatenate(llvm::to_vector_of<StringRef>(objects));
  return bytes + computeKey({name, bytes});
}

std::optional<Objects> decode(StringRef name, StringRef entry) {
  StringRef checksum = entry.take_back(2 * kKeyBytes),
            bytes = entry.drop_back(checksum.size());
  if (checksum != computeKey({name, bytes}))
    return std::nullopt;
  Objects objects;
  while (bytes.size() >= kLengthBytes) {
    StringRef rest = bytes.drop_front(kLengthBytes);
    objects.emplace_back(
        rest.take_front(llvm::support::endian::read64le(bytes.data())));
    bytes = rest.drop_front(objects.back().size());
  }
  return objects;
}

std::string findFolder() {
  if (const char *chosen = std::getenv("TERCET_KERNEL_CACHE");
      chosen && *chosen)
    return chosen;
  SmallString<128> folder;
  if (llvm::sys::path::cache_directory(folder))
    llvm::sys::path::append(folder, "tercet", "kernels");
  return folder.str().str();
}

} // namespace

std::string computeKey(ArrayRef<StringRef> parts) {
  return llvm::toHex(llvm::BLAKE3::hash<kKeyBytes>(
                         llvm::arrayRefFromStringRef(concatenate(parts))),
                     /*LowerCase=*/true);
}

FailureOr<std::unique_ptr<ObjectCache>>
ObjectCache::open(MLIRContext &context, const CompileOptions &options) {
  auto cache = std::make_unique<ObjectCache>();
  uint32_t megabytes = kDefaultMegabytes;
  if (const char *given = std::getenv("TERCET_KERNEL_CACHE_MB");
      given && !llvm::to_integer(given, megabytes, 10))
    return emitError(UnknownLoc::get(&context), "TERCET_KERNEL_CACHE_MB is '")
           << given << "'; expected a whole number of megabytes";
  cache->limit = uint64_t{megabytes} << 20;

  // Any other build of the compiler is another file, or was written later.
  fs::file_status program;
  std::string folder = findFolder();
  if (!options.isEnabled(kKernelCache) || !options.dumpDirectory.empty() ||
      megabytes == 0 || folder.empty() ||
      fs::status("/proc/self/exe", program) ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    return cache;
  cache->folder = folder;
  cache->compiler = llvm::formatv(
      "{0} {1} {2}", program.getUniqueID().getFile(), program.getSize(),
      program.getLastModificationTime().time_since_epoch().count());
  return cache;
}

ObjectCache::~ObjectCache() {
  if (hasGrown)
    llvm::pruneCache(folder, {.Interval = std::chrono::seconds(0),
                              .Expiration = std::chrono::seconds(0),
                              .MaxSizePercentageOfAvailableSpace = 0,
                              .MaxSizeBytes = limit,
                              .MaxSizeFiles = kMostEntries});
}

FailureOr<Objects> ObjectCache::getOrCompile(StringRef key,
                                             const Compilation &compile) {
  if (folder.empty())
    return compile();
  // Pruning touches no file that lacks this prefix.
  std::string name = "llvmcache-" + computeKey({compiler, key}),
              path = folder + "/" + name;
  // It is read and not mapped, since another process may be rewriting it.
  if (auto entry = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                               /*RequiresNullTerminator=*/true,
                                               /*IsVolatile=*/true))
    if (std::optional<Objects> objects = decode(name, (*entry)->getBuffer())) {
      // Pruning goes by the time of access, which a read need not update.
      utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
      return *objects;
    }
  FailureOr<Objects> objects = compile();
  if (succeeded(objects)) {
    hasGrown = true;
    llvm::consumeError(writeFile(
        path, [&](raw_ostream &out) { out << encode(name, *objects); }));
  }
  return objects;
}

} // namespace tercet
