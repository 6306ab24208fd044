#include "conformance/harness/Case.h"

#include "formats/TensorFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

namespace json = llvm::json;
using std::filesystem::path;

namespace tercet::conformance {
namespace {

constexpr char kIndex[] = "case.json";

absl::Status toStatus(const path &file, llvm::Error error) {
  return error ? absl::InvalidArgumentError(absl::StrCat(
                     file.string(), ": ", llvm::toString(std::move(error))))
               : absl::OkStatus();
}

absl::StatusOr<std::string> readText(const path &file) {
  auto buffer = llvm::MemoryBuffer::getFile(file.string());
  if (!buffer)
    return toStatus(file, llvm::errorCodeToError(buffer.getError()));
  return (*buffer)->getBuffer().str();
}

absl::Status writeText(const path &file, std::string_view text) {
  return toStatus(
      file, llvm::writeToOutput(file.string(), [&](llvm::raw_ostream &out) {
        out << text;
        return llvm::Error::success();
      }));
}

absl::StatusOr<Data> readData(const path &file) {
  ABSL_ASSIGN_OR_RETURN(formats::HostTensor stored,
                        formats::readTensorFile(file, ""));
  return Data::copy(stored.tensor);
}

// What the index holds, with tensors as the names of their files.

struct InputEntry {
  std::string file;
  int64_t misalignment = 0;
  std::optional<int64_t> alias;
};

struct CallEntry {
  std::vector<InputEntry> inputs;
  int threads = 1;
  std::vector<std::string> outputs;
  std::optional<std::string> error;
};

struct Index {
  Case test;
  std::vector<std::string> disabled;
  std::map<std::string, std::string> donations;
  std::vector<CallEntry> calls;
  int thresholdSeed = 0;
  int configurationSeed = 0;
};

/// A mistyped key would otherwise drop a check without a word.
bool hasOnly(const json::Value &value, json::Path where,
             std::initializer_list<llvm::StringRef> keys) {
  for (const auto &entry : *value.getAsObject())
    if (!llvm::is_contained(keys, llvm::StringRef(entry.first))) {
      where.field(entry.first).report("unknown key");
      return false;
    }
  return true;
}

template <typename Choice>
bool readChoice(const json::Value &value, json::Path where,
                llvm::StringLiteral key,
                const std::map<std::string, Choice> &choices, Choice &chosen) {
  const json::Value *name = value.getAsObject()->get(key);
  if (!name)
    return true;
  auto found = choices.find(name->getAsString().value_or("").str());
  if (found == choices.end()) {
    where.field(key).report("unknown value");
    return false;
  }
  chosen = found->second;
  return true;
}

bool fromJSON(const json::Value &value, InputEntry &input, json::Path where) {
  json::ObjectMapper object(value, where);
  return object && hasOnly(value, where, {"file", "misalignment", "alias"}) &&
         object.map("file", input.file) &&
         object.mapOptional("misalignment", input.misalignment) &&
         object.map("alias", input.alias);
}

bool fromJSON(const json::Value &value, CallEntry &call, json::Path where) {
  json::ObjectMapper object(value, where);
  return object &&
         hasOnly(value, where, {"inputs", "threads", "outputs", "error"}) &&
         object.map("inputs", call.inputs) &&
         object.mapOptional("threads", call.threads) &&
         object.mapOptional("outputs", call.outputs) &&
         object.map("error", call.error);
}

bool fromJSON(const json::Value &value, Index &index, json::Path where) {
  json::ObjectMapper object(value, where);
  return object &&
         hasOnly(value, where,
                 {"about", "program", "disable", "donate", "profiles", "error",
                  "calls", "exclusions", "devices", "split", "transfer",
                  "schedule", "tf32", "fp8-sums", "flash-rounding", "bf16",
                  "thresholds", "configurations"}) &&
         object.map("about", index.test.about) &&
         object.map("program", index.test.programName) &&
         object.mapOptional("disable", index.disabled) &&
         object.mapOptional("donate", index.donations) &&
         object.mapOptional("profiles", index.test.options.profiles) &&
         object.mapOptional("tf32", index.test.options.allowTf32) &&
         object.mapOptional("fp8-sums", index.test.options.allowFp8Sums) &&
         object.mapOptional("flash-rounding",
                            index.test.options.allowFlashRounding) &&
         object.mapOptional("bf16", index.test.options.allowBf16) &&
         object.mapOptional("thresholds", index.thresholdSeed) &&
         object.mapOptional("configurations", index.configurationSeed) &&
         object.mapOptional("devices", index.test.options.devices) &&
         readChoice(value, where, "split", kSplits, index.test.options.split) &&
         readChoice(value, where, "transfer", kTransferPolicies,
                    index.test.options.transfer) &&
         object.mapOptional("schedule", index.test.schedule) &&
         object.map("error", index.test.error) &&
         object.mapOptional("calls", index.calls) &&
         object.mapOptional("exclusions", index.test.exclusions);
}

} // namespace

absl::StatusOr<Data> Data::copy(const Tensor &tensor) {
  Data data{&tensor.getType(),
            {tensor.getShape().begin(), tensor.getShape().end()},
            std::vector<char>(tensor.getContents().size)};
  ABSL_RETURN_IF_ERROR(tensor.copyToHost(data.bytes.data()));
  return data;
}

Tensor Data::lend(void *address) const {
  void *memory = address ? address : const_cast<char *>(bytes.data());
  return {*type, shape, bytes.size(), {memory, bytes.size()}, nullptr};
}

absl::StatusOr<Case> Case::read(const path &directory) {
  ABSL_ASSIGN_OR_RETURN(std::string text, readText(directory / kIndex));
  llvm::Expected<Index> index = json::parse<Index>(text);
  if (!index)
    return toStatus(directory / kIndex, index.takeError());
  Case test = index->test;
  test.options.thresholdSeed = index->thresholdSeed;
  test.options.configurationSeed = index->configurationSeed;
  test.options.disabled.insert(index->disabled.begin(), index->disabled.end());
  test.options.donations.assign(index->donations.begin(),
                                index->donations.end());
  ABSL_ASSIGN_OR_RETURN(test.program, readText(directory / test.programName));
  for (const CallEntry &entry : index->calls) {
    Call &call =
        test.calls.emplace_back(Call{{}, entry.threads, {}, entry.error});
    for (const InputEntry &input : entry.inputs) {
      ABSL_ASSIGN_OR_RETURN(Data data, readData(directory / input.file));
      if (input.alias &&
          (*input.alias < 0 || *input.alias >= std::ssize(call.inputs) ||
           call.inputs[*input.alias].data.bytes != data.bytes))
        return absl::InvalidArgumentError(
            input.file + " is not the same as an earlier input, its alias");
      call.inputs.push_back({data, input.misalignment, input.alias});
    }
    for (const std::string &file : entry.outputs) {
      ABSL_ASSIGN_OR_RETURN(call.outputs.emplace_back(),
                            readData(directory / file));
    }
  }
  return test;
}

absl::Status Case::write(const path &directory) const {
  std::error_code code;
  std::filesystem::create_directories(directory, code);
  ABSL_RETURN_IF_ERROR(toStatus(directory, llvm::errorCodeToError(code)));
  absl::Status status = writeText(directory / programName, program);

  json::Array entries;
  for (const Call &call : calls) {
    auto save = [&](const Data &data, std::string_view kind, size_t position) {
      std::string file = absl::StrCat(entries.size(), "-", kind, position,
                                      formats::getFileExtension(*data.type));
      status.Update(
          formats::writeTensorFile(directory / file, data.lend(), "value"));
      return file;
    };
    json::Array inputs;
    for (const Input &input : call.inputs) {
      json::Object entry{{"file", save(input.data, "input", inputs.size())}};
      if (input.misalignment != 0)
        entry["misalignment"] = input.misalignment;
      if (input.alias)
        entry["alias"] = input.alias;
      inputs.push_back(std::move(entry));
    }
    json::Array outputs;
    for (const Data &output : call.outputs)
      outputs.push_back(save(output, "output", outputs.size()));
    json::Object entry{{"inputs", std::move(inputs)},
                       {"threads", call.threads}};
    if (call.error)
      entry["error"] = call.error;
    else
      entry["outputs"] = std::move(outputs);
    entries.push_back(std::move(entry));
  }

  json::Object index{{"about", about},
                     {"program", programName},
                     {"calls", std::move(entries)}};
  if (!options.disabled.empty())
    index["disable"] = json::Array(options.disabled);
  if (options.allowTf32)
    index["tf32"] = true;
  if (options.allowFlashRounding)
    index["flash-rounding"] = true;
  if (options.allowFp8Sums)
    index["fp8-sums"] = true;
  if (options.allowBf16)
    index["bf16"] = true;
  if (options.thresholdSeed != 0)
    index["thresholds"] = options.thresholdSeed;
  if (options.configurationSeed != 0)
    index["configurations"] = options.configurationSeed;
  auto addMap = [&](llvm::StringRef key, const auto &pairs) {
    json::Object object;
    for (const auto &[name, value] : pairs)
      object[name] = value;
    if (!object.empty())
      index[key] = std::move(object);
  };
  addMap("donate", options.donations);
  addMap("profiles", options.profiles);
  addMap("exclusions", exclusions);
  for (const auto &[name, split] : kSplits)
    if (split == options.split) {
      index["split"] = name;
      index["devices"] = options.devices;
    }
  for (const auto &[name, policy] : kTransferPolicies)
    if (policy == options.transfer && policy != TransferPolicy::Auto)
      index["transfer"] = name;
  if (schedule != 0)
    index["schedule"] = schedule;
  if (error)
    index["error"] = error;
  status.Update(
      writeText(directory / kIndex,
                llvm::formatv("{0:2}\n", json::Value(std::move(index))).str()));
  return status;
}

} // namespace tercet::conformance
