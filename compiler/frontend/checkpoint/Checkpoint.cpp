#include "compiler/frontend/checkpoint/Checkpoint.h"

#include "compiler/frontend/ModelFolder.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/checkpoint/GgufSettings.h"
#include "compiler/ir/Constants.h"
#include "formats/Safetensors.h"
#include "runtime/os/FileLedger.h"
#include "runtime/os/Mapping.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace tercet::frontend {

static std::string describe(ArrayRef<int64_t> shape) {
  return llvm::formatv("[{0}]", llvm::make_range(shape.begin(), shape.end()));
}

Checkpoint::Checkpoint(StringRef path, Problem &problem)
    : problem(problem), isGguf(!llvm::sys::fs::is_directory(path)) {
  if (isGguf)
    openGguf(path.str());
  else
    openFolder(path.rtrim('/').str() + "/");
}

static Bytes mapFile(const std::string &path, Problem &problem) {
  absl::StatusOr<os::FileDescriptor> file = os::openForReading(path);
  absl::StatusOr<os::Mapping> mapped =
      file.ok()
          ? os::Mapping::mapFile(*file, path, os::Mapping::Access::ReadOnly)
          : file.status();
  absl::Status status =
      mapped.ok() ? os::noteRead(path, "the checkpoint") : mapped.status();
  if (!status.ok()) {
    problem.report(StringRef(status.message()));
    return {};
  }
  auto owner = std::make_shared<os::Mapping>(*std::move(mapped));
  return {owner->getBytes(), owner};
}

Settings readJson(const std::string &path, Problem &problem) {
  Bytes file = mapFile(path, problem);
  return Settings::parse({file.data.data(), file.data.size()}, escape(path),
                         problem);
}

void Checkpoint::add(const formats::StoredTensors &listed, const Bytes &file) {
  for (const auto &[name, tensor] : listed) {
    Stored stored{name,
                  tensor.type,
                  llvm::to_vector(tensor.shape),
                  {tensor.data, file.owner}};
    if (!tensors.emplace(name, std::move(stored)).second)
      problem.report("two shards hold tensor " + quote(name));
  }
}

void Checkpoint::openGguf(const std::string &path) {
  Bytes file = mapFile(path, problem);
  absl::StatusOr<formats::Gguf> gguf = formats::parseGguf(file.data);
  if (!gguf.ok())
    return problem.report("cannot read " + quote(path) + ": " +
                          StringRef(gguf.status().message()));
  add(gguf->tensors, file);
  settings = translateGgufSettings(*gguf, escape(path), problem);
}

void Checkpoint::openShard(const std::string &path) {
  Bytes file = mapFile(path, problem);
  absl::StatusOr<formats::StoredTensors> listed =
      formats::listSafetensors(file.data);
  if (!listed.ok())
    return problem.report("cannot read " + quote(path) + ": " +
                          StringRef(listed.status().message()));
  add(*listed, file);
}

void Checkpoint::openFolder(const std::string &folder) {
  auto has = [&](StringRef name) {
    return llvm::sys::fs::exists(folder + name);
  };
  constexpr StringLiteral kWhole = "model.safetensors",
                          kIndex = "model.safetensors.index.json";
  if (!has("config.json"))
    return problem.report(quote(folder) +
                          " is not a checkpoint: it has no config.json");
  settings = readJson(folder + "config.json", problem);
  if (has(kWhole))
    return openShard(folder + kWhole.str());
  if (!has(kIndex))
    return problem.report(
        quote(folder) + " has no " + kWhole + ", and no " + kIndex +
        ". Tercet reads no pickled weights, as they can run code");

  std::string index = folder + kIndex.str();
  Settings places = readJson(index, problem).getGroup("weight_map");
  std::set<std::string> shards;
  for (const std::string &tensor : places.getKeys())
    shards.insert(places.getText(tensor));
  for (const std::string &shard : shards) {
    if (std::optional<std::string> why = explainIfOutside(index, shard))
      problem.report(escape(index) + " names the shard " + quote(shard) + *why);
    if (!problem)
      openShard(folder + shard);
  }
}

const Stored *Checkpoint::find(const Twine &name) const {
  auto found = tensors.find(name.str());
  return found == tensors.end() ? nullptr : &found->second;
}

const Stored *Checkpoint::take(const Twine &name, ArrayRef<int64_t> shape,
                               ArrayRef<StringRef> types) {
  const Stored *stored = find(name);
  std::string what = "tensor " + quote(name.str());
  if (!stored)
    problem.report("the checkpoint has no " + what);
  else if (ArrayRef(stored->shape) != shape)
    problem.report(what + " has the shape " + describe(stored->shape) +
                   "; the configuration implies " + describe(shape));
  else if (!types.empty() && !llvm::is_contained(types, stored->type))
    problem.report(what + " has the type " + stored->type + "; expected " +
                   llvm::join(types, " or "));
  taken.insert(name.str());
  return problem ? nullptr : stored;
}

void Checkpoint::ignore(StringRef part) {
  for (const std::string &name : llvm::make_first_range(tensors))
    if (StringRef(name).contains(part))
      taken.insert(name);
}

void Checkpoint::refuseUntaken() {
  for (const std::string &name : llvm::make_first_range(tensors))
    if (!taken.contains(name))
      return problem.report("the checkpoint has a tensor " + quote(name) +
                            ", for which its configuration gives no use");
}

Type getNamedType(Builder &builder, StringRef name) {
  return parseType(name.starts_with("u") ? "ui" + name.drop_front().str()
                                         : name.str(),
                   builder.ir.getContext());
}

Tensor makeConstant(Builder &builder, const Stored &stored,
                    ArrayRef<Expr> shape) {
  Type element = getNamedType(builder, stored.type);
  return Tensor::ofConstant(borrowConstant(builder.getType(shape, element),
                                           escape(stored.name), stored.bytes),
                            element);
}

} // namespace tercet::frontend
