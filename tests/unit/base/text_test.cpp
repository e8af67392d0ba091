#include "base/text.hpp"

#include <gtest/gtest.h>

namespace railmpi {
namespace {

TEST(Text, PrintableKeepsOrdinaryText) {
  EXPECT_EQ(printable("node-1 \\ é 日本 😀"), "node-1 \\ é 日本 😀");
}

TEST(Text, PrintableEscapesWhatCouldSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable(std::string_view("\0", 1)), "\\x00");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");           // CSI as one character
  EXPECT_EQ(printable("\xe2\x80\x8f"), "\\xe2\\x80\\x8f");  // right-to-left mark
}

TEST(Text, PrintableEscapesWhatIsNotUtf8) {
  EXPECT_EQ(printable("\xff\x80z"), "\\xff\\x80z");
  EXPECT_EQ(printable("\xe6\x97"), "\\xe6\\x97");                    // cut short
  EXPECT_EQ(printable("\xc1\x81"), "\\xc1\\x81");                    // overlong
  EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");           // surrogate
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80");  // beyond Unicode
}

TEST(Text, QuotesAreCutShort) {
  EXPECT_EQ(in_quotes(std::string(5000, 'a')), "'" + std::string(200, 'a') + "...'");
}

TEST(Text, NearestNameForgivesSlipsButDoesNotGuess) {
  const std::vector<std::string> names{"--host", "--hostfile", "--tag-output", "--report"};
  EXPECT_EQ(nearest_name("--hots", names), "--host");
  EXPECT_EQ(nearest_name("-hostfle", names), "--hostfile");
  EXPECT_EQ(nearest_name("TAG_OUTPUT", names), "--tag-output");
  EXPECT_EQ(nearest_name("--tag", names), "--tag-output");
  EXPECT_EQ(nearest_name("--colour", names), std::nullopt);
  EXPECT_EQ(nearest_name("", names), std::nullopt);
}

TEST(Text, SplitKeepsEmptyPiecesAndSplitWordsDoesNot) {
  using Pieces = std::vector<std::string_view>;
  EXPECT_EQ(split("a,,b,", ','), (Pieces{"a", "", "b", ""}));
  EXPECT_EQ(split_words(" a\t b\r\n"), (Pieces{"a", "b"}));
  EXPECT_EQ(split_words(" "), Pieces{});
}

TEST(Text, IntegersFillTheTextAndStayInRange) {
  EXPECT_EQ(parse_integer("007", 1, 7), 7);
  for (const char* bad : {"", "0", "8", "1x", "1.0", " 1", "99999999999999999999"}) {
    EXPECT_EQ(parse_integer(bad, 1, 7), std::nullopt) << bad;
  }
}

TEST(Text, SizesUseTheLargestUnitThatFits) {
  EXPECT_EQ(size_text(1023), "1023 B");
  EXPECT_EQ(size_text(1536), "1.5 KiB");
  EXPECT_EQ(size_text((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(size_text(UINT64_MAX), "16.0 EiB");
}

}  // namespace
}  // namespace railmpi
