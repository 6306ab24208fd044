#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

#include <gmock/gmock.h>

#include <cctype>
#include <cerrno>
#include <cstdio>

using absl::StatusCode;
using testing::ElementsAre;

TEST(Status, CopyOutlivesOriginal) {
  absl::Status copy;
  {
    absl::Status original = absl::DataLossError("too long for a short string");
    copy = original;
  }
  EXPECT_EQ(copy.code(), StatusCode::kDataLoss);
  EXPECT_EQ(copy.message(), "too long for a short string");
  EXPECT_TRUE(absl::Status(StatusCode::kOk, "ignored").ok());
  EXPECT_TRUE(absl::IsResourceExhausted(absl::ResourceExhaustedError("")));
}

TEST(Status, ErrnoKeepsTheCodesOfTheCApi) {
  auto asInCApi = [](StatusCode code) {
    for (StatusCode shown :
         {StatusCode::kInvalidArgument, StatusCode::kNotFound,
          StatusCode::kDataLoss, StatusCode::kFailedPrecondition,
          StatusCode::kResourceExhausted, StatusCode::kCancelled})
      if (code == shown)
        return code;
    return StatusCode::kUnknown;
  };
  // ErrnoToStatusCode is always Abseil's own.
  for (int error = 1; error <= EHWPOISON; ++error)
    EXPECT_EQ(asInCApi(absl::ErrnoToStatus(error, "").code()),
              asInCApi(absl::ErrnoToStatusCode(error)))
        << error;
  EXPECT_EQ(absl::ErrnoToStatus(ENOENT, "cannot open").message(),
            "cannot open: No such file or directory");
}

TEST(Status, MacrosPassErrorsOn) {
  absl::Status error = absl::NotFoundError("no file");
  auto plain = [&]() -> absl::StatusOr<int> {
    ABSL_RETURN_IF_ERROR(absl::OkStatus());
    ABSL_RETURN_IF_ERROR(error);
    return 0;
  };
  auto prepended = [&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(error).SetPrepend() << "cache " << 2 << ':';
    return absl::OkStatus();
  };
  auto annotated = [&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(error) << "try again";
    return absl::OkStatus();
  };
  EXPECT_EQ(plain().status().message(), "no file");
  EXPECT_EQ(prepended().message(), "cache 2:no file");
  EXPECT_EQ(prepended().code(), StatusCode::kNotFound);
  EXPECT_EQ(annotated().message(), "no file; try again");
}

TEST(Strings, JoinsAndSplits) {
  std::string text = absl::StrCat(INT32_MIN, ",", UINT32_MAX, ",");
  absl::StrAppend(&text, ",", INT64_MIN);
  absl::StrAppend(&text, absl::StrCat(",", UINT64_MAX, ",", "a", "b"));
  std::vector<std::string> parts = absl::StrSplit(text, ',');
  EXPECT_THAT(parts, ElementsAre("-2147483648", "4294967295", "",
                                 "-9223372036854775808", "18446744073709551615",
                                 "ab"));
}

TEST(Strings, KnowsEveryByte) {
  for (int c = 0; c < 256; ++c) {
    char hex[3];
    std::snprintf(hex, sizeof hex, "%02x", c);
    EXPECT_EQ(absl::StrCat(absl::Hex(c, absl::kZeroPad2)), hex);
    EXPECT_EQ(absl::ascii_isalpha(c), std::isalpha(c) != 0) << c;
    EXPECT_EQ(absl::ascii_isalnum(c), std::isalnum(c) != 0) << c;
    EXPECT_EQ(absl::ascii_isspace(c), std::isspace(c) != 0) << c;
    EXPECT_EQ(absl::ascii_ispunct(c), std::ispunct(c) != 0) << c;
    EXPECT_EQ(absl::ascii_isblank(c), std::isblank(c) != 0) << c;
    EXPECT_EQ(absl::ascii_iscntrl(c), std::iscntrl(c) != 0) << c;
    EXPECT_EQ(absl::ascii_isxdigit(c), std::isxdigit(c) != 0) << c;
  }
}

TEST(Strings, ParsesWholeNumbersOnly) {
  uint64_t value = 0;
  for (const char *text : {"12", "012", " +12\n"}) {
    EXPECT_TRUE(absl::SimpleAtoi(text, &value)) << text;
    EXPECT_EQ(value, 12u);
  }
  for (const char *text :
       {"", "+", "-1", "++1", "1x", "0x1", "1 2", "18446744073709551616"})
    EXPECT_FALSE(absl::SimpleAtoi(text, &value)) << text;
}
