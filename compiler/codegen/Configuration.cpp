#include "compiler/codegen/Configuration.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace tercet {

constexpr StringLiteral kSeedSetting = "drawn";

static std::string joinNumbers(ArrayRef<int64_t> numbers, StringRef separator) {
  return llvm::join(
      llvm::map_to_vector(
          numbers, [](int64_t number) { return std::to_string(number); }),
      separator);
}

std::optional<Configuration> Configuration::parse(StringRef text) {
  std::vector<Configuration> parsed;
  for (StringRef piece : llvm::split(text, '|')) {
    SmallVector<StringRef> words;
    llvm::SplitString(piece, words);
    if (words.empty() || words[0].contains('='))
      return std::nullopt;
    parsed.push_back({words[0].str()});
    for (StringRef word : llvm::drop_begin(words)) {
      auto [name, value] = word.split('=');
      if (name.empty() || value.empty())
        return std::nullopt;
      parsed.back().set(name, value);
    }
  }
  Configuration whole = parsed.front();
  whole.parts.assign(parsed.begin() + 1, parsed.end());
  return whole;
}

std::string Configuration::print() const {
  std::string text = path;
  for (const auto &[name, value] : settings)
    text += " " + name + "=" + value;
  for (const Configuration &part : parts)
    text += " | " + part.print();
  return text;
}

Configuration Configuration::draw(uint32_t seed) const {
  return Configuration(*this).set(kSeedSetting, seed);
}

Configuration &Configuration::set(StringRef name, StringRef word) {
  auto known = llvm::find_if(
      settings, [&](const auto &setting) { return setting.first == name; });
  if (known == settings.end())
    settings.emplace_back(name, word);
  else
    known->second = word;
  return *this;
}

Configuration &Configuration::set(StringRef name, int64_t number) {
  return set(name, std::to_string(number));
}

Configuration &Configuration::setList(StringRef name,
                                      ArrayRef<int64_t> numbers) {
  return set(name, joinNumbers(numbers, ","));
}

ConfigurationReader::ConfigurationReader(const Configuration &configuration,
                                         Location location, bool &isValid)
    : configuration(configuration), location(location), isValid(isValid),
      seed(find(kSeedSetting)), readings(configuration.readings) {}

void ConfigurationReader::refuse(const Twine &reason) const {
  // Later errors would only follow from the first.
  if (std::exchange(isValid, false) && seed.empty() && !readings)
    emitError(location, "cannot obey the configuration '")
        << configuration.print() << "': " << reason;
}

StringRef ConfigurationReader::find(StringRef name) const {
  for (const auto &[each, value] : configuration.settings)
    if (each == name)
      return value;
  return {};
}

std::optional<uint64_t>
ConfigurationReader::draw(StringRef name, bool isAllowed, uint64_t odds) const {
  if (seed.empty())
    return std::nullopt;
  uint64_t random = llvm::xxh3_64bits(seed + name.str());
  if (isAllowed && random % odds != 0)
    return std::nullopt;
  return random / odds;
}

StringRef ConfigurationReader::getPath(ArrayRef<StringRef> allowed) const {
  bool isAllowed = llvm::is_contained(allowed, configuration.path);
  // The chosen path has the most settings to try, so it is mostly kept.
  if (std::optional<uint64_t> random = draw("path", isAllowed, /*odds=*/3))
    return allowed[*random % allowed.size()];
  if (isAllowed)
    return configuration.path;
  refuse("this kernel's paths are " + llvm::join(allowed, ", "));
  return allowed.front();
}

StringRef ConfigurationReader::getWord(StringRef name,
                                       ArrayRef<StringRef> allowed) const {
  bool isAllowed = llvm::is_contained(allowed, find(name));
  if (std::optional<uint64_t> random = draw(name, isAllowed))
    return allowed[*random % allowed.size()];
  StringRef answer = isAllowed ? find(name) : allowed.back();
  if (readings)
    readings->push_back(
        {part, name.str(), {allowed.begin(), allowed.end()}, answer.str()});
  if (isAllowed || readings)
    return answer;
  refuse(name + " must be one of " + llvm::join(allowed, ", "));
  return allowed.front();
}

int64_t ConfigurationReader::getNumber(StringRef name,
                                       ArrayRef<int64_t> allowed) const {
  SmallVector<std::string> texts = llvm::map_to_vector(
      allowed, [](int64_t number) { return std::to_string(number); });
  auto words = llvm::to_vector_of<StringRef>(texts);
  return allowed[llvm::find(words, getWord(name, words)) - words.begin()];
}

SmallVector<int64_t>
ConfigurationReader::getList(StringRef name, ArrayRef<int64_t> allowed) const {
  SmallVector<int64_t> numbers;
  for (int64_t number : allowed)
    if (llvm::is_contained(llvm::split(find(name), ','),
                           std::to_string(number)))
      numbers.push_back(number);
  bool isAllowed = !numbers.empty() && joinNumbers(numbers, ",") == find(name);
  if (std::optional<uint64_t> random = draw(name, isAllowed))
    return {allowed[*random % allowed.size()]};
  if (isAllowed)
    return numbers;
  refuse(name + " must list some of " + joinNumbers(allowed, ", "));
  return {allowed.front()};
}

int64_t ConfigurationReader::getCount(StringRef name) const {
  constexpr uint64_t kDrawnCounts = 1024;
  int64_t number = 0;
  bool isAllowed = llvm::to_integer(find(name), number, 10) && number >= 0;
  if (std::optional<uint64_t> random = draw(name, isAllowed))
    return static_cast<int64_t>(*random % kDrawnCounts);
  if (isAllowed)
    return number;
  refuse(name + " must be a count");
  return 0;
}

ConfigurationReader ConfigurationReader::getPart(size_t position) const {
  bool exists = position < configuration.parts.size();
  if (!exists && seed.empty())
    refuse("it has too few parts");
  ConfigurationReader reader(exists ? configuration.parts[position]
                                    : configuration,
                             location, isValid);
  if (!seed.empty())
    reader.seed = seed + "." + std::to_string(position);
  reader.readings = readings;
  reader.part = position + 1;
  return reader;
}

SmallVector<int64_t> listPowersOfTwo(int64_t least, int64_t most) {
  SmallVector<int64_t> powers;
  for (int64_t power = least; power <= most; power *= 2)
    powers.push_back(power);
  return powers;
}

} // namespace tercet
