// Runs each case of conformance/cases on each device, and tests that running.

#include "conformance/harness/Runner.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"

#include <algorithm>
#include <fstream>

using std::filesystem::path;
using testing::HasSubstr;

namespace tercet::conformance {
namespace {

constexpr char kCases[] = "conformance/cases";

/// What is wrong, or nothing.
std::string assess(const Case &test, DeviceId device) {
  Outcome outcome = run(test, {&device, 1});
  std::optional<Fault> fault = outcome.fault;
  // A call that is to fail, or to give an empty output, says so in the case.
  if (!fault && std::ranges::count(outcome.verdicts, check::Verdict::Undecided))
    fault = {"undecided", "a wrong result could have passed"};
  auto exclusion = test.exclusions.find(std::string(device.driver->getName()));
  if (exclusion == test.exclusions.end())
    return fault ? fault->kind + ": " + fault->detail : "";
  if (exclusion->second.empty())
    return "its exclusion gives no reason";
  return fault ? ""
               : "it passes, although it is excluded: " + exclusion->second;
}

std::vector<path> listCases() {
  std::vector<path> cases(std::filesystem::directory_iterator(kCases), {});
  std::ranges::sort(cases);
  return cases;
}

using Cases = testing::TestWithParam<std::tuple<path, DeviceId>>;

TEST_P(Cases, Hold) {
  auto [directory, device] = GetParam();
  absl::StatusOr<Case> test = Case::read(directory);
  ASSERT_TRUE(test.ok()) << test.status();
  ASSERT_TRUE(test->error || !test->calls.empty());
  for (const Call &call : test->calls)
    ASSERT_TRUE(call.error || !call.outputs.empty());
  EXPECT_EQ(assess(*test, device), "");
}

std::string getName(const testing::TestParamInfo<Cases::ParamType> &info) {
  auto [directory, device] = info.param;
  return absl::StrReplaceAll(absl::StrCat(directory.filename().string(), "_on_",
                                          device.driver->getName(),
                                          device.ordinal),
                             {{"-", "_"}});
}

INSTANTIATE_TEST_SUITE_P(, Cases,
                         testing::Combine(testing::ValuesIn(listCases()),
                                          testing::ValuesIn(listDevices())),
                         getName);

TEST(Devices, IncludeEveryStandIn) {
  std::vector<std::string_view> names;
  for (DeviceId device : listDevices())
    names.push_back(device.driver->getName());
  EXPECT_THAT(names, testing::IsSupersetOf({"cpu", "vulkan", "hopper-sim"}));
}

class Running : public testing::Test {
protected:
  Running() {
    test.about = "Adds";
    test.program = R"(
      func.func @main(%a: tensor<?xi8>, %b: tensor<?xi8>) -> tensor<?xi8> {
        %sum = arith.addi %a, %b : tensor<?xi8>
        return %sum : tensor<?xi8>
      })";
    test.calls = {
        {{{bytes({1, 2}), 3}, {bytes({1, 2}), 0, 0}}, 2, {bytes({2, 4})}},
        {{{bytes({1})}, {bytes({1, 2})}}, 1, {}, "should be 1"}};
  }

  static Data bytes(const std::vector<char> &values) {
    return {findElementType("i8"), {std::ssize(values)}, values};
  }
  std::string assess() { return conformance::assess(test, device); }

  DeviceId device = listDevices().front();
  Case test;
};

TEST_F(Running, NoticesAWrongExpectation) {
  EXPECT_EQ(assess(), "");
  test.calls[1].error = "something else";
  EXPECT_THAT(assess(), HasSubstr("wrong error: call 1"));
  test.calls[0].outputs = {bytes({2, 5})};
  EXPECT_THAT(assess(), HasSubstr("call 0: output 0 at [1] is 5"));
  test.calls[0].error = "";
  EXPECT_THAT(assess(), HasSubstr("no error: call 0"));
  test.error = "";
  EXPECT_THAT(assess(), HasSubstr("no error"));
}

TEST_F(Running, InterpretsBothFormsOfEachCall) {
  using enum check::Verdict;
  Outcome outcome = interpret(test);
  EXPECT_FALSE(outcome.fault);
  EXPECT_THAT(outcome.verdicts,
              testing::ElementsAre(Exact, Exact, BothFail, BothFail));
}

TEST_F(Running, RequiresAVerdict) {
  test.program = R"(
    func.func @main(%a: tensor<?xi8>, %b: tensor<?xi8>) -> tensor<2xi8> {
      %any = tensor.empty() : tensor<2xi8>
      return %any : tensor<2xi8>
    })";
  test.calls.pop_back();
  test.calls[0].threads = 1;
  EXPECT_THAT(assess(), HasSubstr("undecided"));
}

TEST_F(Running, HoldsAnExclusionToItsWord) {
  std::string &reason = test.exclusions[std::string(device.driver->getName())];
  EXPECT_THAT(assess(), HasSubstr("no reason"));
  reason = "too slow";
  EXPECT_THAT(assess(), HasSubstr("passes, although it is excluded: too slow"));
  test.program = "nonsense";
  EXPECT_EQ(assess(), "");
}

TEST_F(Running, ReadsWhatItWrote) {
  path directory = path(testing::TempDir()) / "case";
  test.options.disabled = {"fusion"};
  test.options.donations = {{"0", "0"}};
  test.options.thresholdSeed = 3;
  test.options.configurationSeed = 4;
  ASSERT_TRUE(test.write(directory).ok());
  absl::StatusOr<Case> read = Case::read(directory);
  ASSERT_TRUE(read.ok()) << read.status();
  EXPECT_EQ(read->options.disabled, test.options.disabled);
  EXPECT_EQ(read->options.donations, test.options.donations);
  EXPECT_EQ(read->options.thresholdSeed, 3U);
  EXPECT_EQ(read->options.configurationSeed, 4U);
  EXPECT_EQ(read->calls[0].inputs[0].misalignment, 3);
  EXPECT_EQ(read->calls[0].inputs[1].alias, 0);
  EXPECT_EQ(read->calls[0].outputs[0].bytes, test.calls[0].outputs[0].bytes);
  EXPECT_EQ(read->calls[1].error, "should be 1");

  std::ofstream(directory / "case.json") << R"({"about": "", "call": []})";
  EXPECT_THAT(Case::read(directory).status().message(),
              HasSubstr("unknown key"));
}

} // namespace
} // namespace tercet::conformance
