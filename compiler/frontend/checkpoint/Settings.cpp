#include "compiler/frontend/checkpoint/Settings.h"

#include "compiler/frontend/builder/Names.h"

#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

using llvm::ArrayRef;
using llvm::StringRef;
using llvm::Twine;
using nlohmann::json;

namespace tercet::frontend {

Settings::Settings(json object, std::string name, Problem &problem)
    : values(std::make_shared<json>(std::move(object))), name(std::move(name)),
      problem(&problem) {}

Settings Settings::parse(StringRef text, std::string name, Problem &problem) {
  // Copying and printing JSON recurse.
  constexpr int kMaxDepth = 32;
  bool isTooDeep = false;
  json object;
  try {
    object = json::parse(text.begin(), text.end(),
                         [&](int depth, json::parse_event_t, json &) {
                           isTooDeep |= depth > kMaxDepth;
                           return !isTooDeep;
                         });
  } catch (const json::exception &error) {
    problem.report(name + " is not valid JSON: " +
                   escape(StringRef(error.what())
                              .split("] ")
                              .second.split("; last read")
                              .first));
  }
  if (isTooDeep || !object.is_object()) {
    problem.report(
        name + (isTooDeep ? " is nested too deeply" : " is not a JSON object"));
    object = json::object();
  }
  return {std::move(object), std::move(name), problem};
}

void Settings::addDefaults(StringRef text) {
  json defaults = json::parse(text.begin(), text.end());
  values->insert(defaults.begin(), defaults.end());
}

bool Settings::has(StringRef key) const {
  auto found = values->find(key.str());
  return found != values->end() && !found->is_null();
}

bool Settings::hasKeyInList(StringRef list, StringRef key) const {
  return has(list) &&
         llvm::any_of(values->at(list.str()), [&](const json &item) {
           return item.contains(key.str());
         });
}

std::vector<std::string> Settings::getKeys() const {
  std::vector<std::string> keys;
  for (const auto &item : values->items())
    keys.push_back(item.key());
  return keys;
}

void Settings::refuse(StringRef key, const Twine &why) {
  constexpr size_t kLongest = 60;
  std::string value =
      values->value(key.str(), json())
          .dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
  if (value.size() > kLongest)
    value = value.substr(0, kLongest) + "...";
  problem->report(name + " has " + quote(key) + ": " + value + "; " + why);
}

const json *Settings::find(StringRef key, bool isNeeded) {
  read.insert(key);
  if (has(key))
    return &values->at(key.str());
  if (isNeeded)
    problem->report(name + " has no " + quote(key));
  return nullptr;
}

int64_t Settings::getInteger(StringRef key, int64_t least,
                             std::optional<int64_t> usual) {
  constexpr int64_t kMost = 1 << 30;
  const json *value = find(key, !usual);
  if (!value)
    return usual.value_or(least);
  if (value->is_number_integer() &&
      value->get<double>() >= static_cast<double>(least) &&
      value->get<double>() <= kMost)
    return value->get<int64_t>();
  refuse(key, "expected a whole number from " + Twine(least) + " to " +
                  Twine(kMost));
  return least;
}

double Settings::getNumber(StringRef key, std::optional<double> usual) {
  const json *value = find(key, !usual);
  if (value && value->is_number() && std::isfinite(value->get<double>()))
    return value->get<double>();
  if (value)
    refuse(key, "expected a number");
  return usual.value_or(1);
}

double Settings::getPositive(StringRef key, std::optional<double> usual) {
  double number = getNumber(key, usual);
  if (number > 0 || !has(key))
    return number;
  refuse(key, "expected a positive number");
  return 1;
}

bool Settings::getFlag(StringRef key, bool usual) {
  const json *value = find(key, false);
  if (value && value->is_boolean())
    return value->get<bool>();
  if (value)
    refuse(key, "expected true or false");
  return usual;
}

std::vector<int64_t> Settings::getIntegers(StringRef key) {
  const json *value = find(key, false);
  if (!value)
    return {};
  if (value->is_array() &&
      llvm::all_of(*value, std::mem_fn(&json::is_number_integer)))
    return value->get<std::vector<int64_t>>();
  refuse(key, "expected a list of whole numbers");
  return {};
}

std::string Settings::getText(StringRef key) {
  const json *value = find(key, true);
  if (value && value->is_string())
    return value->get<std::string>();
  refuse(key, "expected a string");
  return "";
}

StringRef Settings::getChoice(StringRef key, ArrayRef<StringRef> choices) {
  if (!find(key, false))
    return choices[0];
  const StringRef *found = llvm::find(choices, getText(key));
  if (found != choices.end())
    return *found;
  refuse(key, "Tercet supports " + llvm::join(choices, ", "));
  return choices[0];
}

Settings Settings::getGroup(StringRef key) {
  const json *value = find(key, false);
  if (value && !value->is_object())
    refuse(key, "expected an object");
  return {value && value->is_object() ? *value : json::object(),
          name + "'s " + escape(key), *problem};
}

Settings Settings::getList(StringRef key, size_t count) {
  const json *value = find(key, true);
  json items = json::object();
  if (value && value->is_array() && value->size() == count)
    for (size_t i = 0; i < count; ++i)
      items[std::to_string(i)] = (*value)[i];
  else
    refuse(key, "expected a list of " + Twine(count));
  return {std::move(items), name + "'s " + escape(key), *problem};
}

void Settings::refuseUnread(llvm::function_ref<bool(StringRef)> matters) {
  for (const auto &[key, value] : values->items())
    if (!read.contains(key) && !value.empty() && value != false && value != 0 &&
        (!matters || matters(key)))
      refuse(key, "that setting is not supported");
}

} // namespace tercet::frontend
