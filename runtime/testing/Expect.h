#ifndef TERCET_RUNTIME_TESTING_EXPECT_H
#define TERCET_RUNTIME_TESTING_EXPECT_H

#include "absl/status/statusor.h"

#include <gmock/gmock.h>

namespace tercet::fake {

inline absl::Status getStatus(const absl::Status &status) { return status; }
template <typename T>
absl::Status getStatus(const absl::StatusOr<T> &result) {
  return result.status();
}

} // namespace tercet::fake

#define EXPECT_OK(result)                                                      \
  EXPECT_EQ(::tercet::fake::getStatus(result).ToString(), "OK")
#define ASSERT_OK(result)                                                      \
  ASSERT_EQ(::tercet::fake::getStatus(result).ToString(), "OK")
/// Expects an error whose message contains `text`.
#define EXPECT_ERROR(result, text)                                             \
  EXPECT_THAT(std::string(::tercet::fake::getStatus(result).message()),        \
              ::testing::HasSubstr(text))

#endif // TERCET_RUNTIME_TESTING_EXPECT_H
