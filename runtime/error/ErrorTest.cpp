#include "runtime/error/Failure.h"
#include "runtime/error/Printable.h"

#include <gtest/gtest.h>

namespace tercet {
namespace {

TEST(Printable, KeepsText) {
  EXPECT_EQ(printable("a/b %s {} \\ é 字 😀"), "a/b %s {} \\ é 字 😀");
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("\x1b[2J\n\x7f"), "\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), "\\xe2\\x80\\xae");
}

TEST(Printable, EscapesWhatIsNotUtf8) {
  EXPECT_EQ(printable("\xff\x80\xe5\xad"), "\\xff\\x80\\xe5\\xad");
  EXPECT_EQ(printable("\xc0\x9b"), "\\xc0\\x9b");
}

TEST(Printable, QuoteIsBounded) {
  EXPECT_LT(quote(std::string(100000, 'x')).size(), 500U);
}

TEST(Failure, FillsInOnlyTheFormat) {
  EXPECT_EQ(toStatus({"node '{} %n'", "index {} of {}", {-5, 3}}).message(),
            "node '{} %n': index -5 of 3");
  EXPECT_EQ(toStatus({nullptr, "{}{}{}{}{}", {1, 2, 3, 4}}).message(),
            "1234{}");
}

} // namespace
} // namespace tercet
