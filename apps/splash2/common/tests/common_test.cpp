#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "check.hpp"
#include "harness.hpp"
#include "input.hpp"
#include "random.hpp"

namespace splash {
namespace {

using namespace std::string_literals;

template <class Action>
std::string complaint(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(TextReader, ReadsEveryEncodingAndLineEndAlike) {
  for (const std::string& bytes :
       {"a 1\n\n2\n"s, "a 1\r\n\r\n2"s, "a 1\r\r2\r"s, "\xEF\xBB\xBF a\t 1 \n \n2\x1A"s,
        "a\xC2\xA0+1\n\n2d0"s, "\xFF\xFE\x61\0 \0\x31\0\n\0\n\0\x32\0"s,
        "\xFE\xFF\0a\0 \0\x31\0\n\0\n\0\x32"s}) {
    SCOPED_TRACE(splash::quoted(bytes));
    TextReader reader(bytes, "f");
    EXPECT_EQ(reader.word("a name"), "a");
    EXPECT_EQ(reader.integer("a count", 0, 9), 1);
    EXPECT_EQ(reader.real("a size"), 2);
    EXPECT_EQ(reader.line_number(), 3U);
    EXPECT_TRUE(reader.at_end());
  }
}

TEST(TextReader, KeepsLettersBeyondAsciiAndSurvivesBytesThatAreNotUtf8) {
  EXPECT_EQ(TextReader("\xFF\xFE\xE9\0\x3D\xD8\x27\xDD"s, "f").line(), "\u00E9\U0001F527");
  EXPECT_EQ(TextReader("\u00E9\U0001F527", "f").line(), "\u00E9\U0001F527");
  TextReader latin("caf\xE9\n7", "f");
  latin.line();
  EXPECT_EQ(latin.integer("a count", 0, 9), 7);
}

TEST(TextReader, TakesThePlaceholderForNoCountOfWorkers) {
  const TextReader reader("", "f");
  EXPECT_EQ(reader.workers_from(" NumProcs ", 8), 0);
  EXPECT_EQ(reader.workers_from("8", 8), 8);
  EXPECT_TRUE(complaint([&] { reader.workers_from("0", 8); }).ends_with("from 1 to 8, not '0'"));
}

TEST(TextReader, LineKeepsBlankLinesAndNonblankLineSkipsThem) {
  TextReader reader("\n one\n \ntwo", "f");
  EXPECT_EQ(reader.line(), "");
  EXPECT_EQ(reader.line(), " one");
  EXPECT_EQ(reader.nonblank_line(), "two");
  EXPECT_FALSE(reader.line());
}

TEST(TextReader, ErrorsNameTheFileTheLineAndTheCause) {
  const auto integer = [](const std::string& text) {
    return complaint([&] { TextReader(text, "f").integer("the count", 1, 9); });
  };
  EXPECT_EQ(integer("\n\n10"), "f:3: the count must be a whole number from 1 to 9, not '10'");
  EXPECT_EQ(integer("2\x01"), "f:1: the count must be a whole number from 1 to 9, not '2\\x01'");
  EXPECT_EQ(integer(""), "f:1: the input ends where the count should be");
  EXPECT_EQ(integer("1 \n\0"s),
            "f:2: this is neither UTF-8 nor UTF-16 with a byte order mark: it holds a zero byte");
  for (const char* bad : {"nan", "inf", "1e999", "1,5", "+-1", "0x10", "1.5.2"}) {
    EXPECT_TRUE(complaint([&] { TextReader(bad, "f").real("x"); }).starts_with("f:1: x must be"))
        << bad;
  }
}

TEST(TextReader, RefusesWhatIsMissingEndlessOrTooLarge) {
  EXPECT_EQ(complaint([] { TextReader::open("no such file"); }),
            "no such file: No such file or directory");
  EXPECT_EQ(complaint([] { TextReader::open("/"); }), "/: Is a directory");
  EXPECT_TRUE(complaint([] { TextReader::open("/dev/zero"); }).ends_with("a zero byte"));
  EXPECT_TRUE(complaint([] { TextReader::open("/dev/zero", 10); }).ends_with("limit of 10 bytes"));
}

/// A command line with one flag of each kind.
struct Parsed {
  static Options options_for(std::vector<const char*> words) {
    words.insert(words.begin(), "program");
    return {static_cast<int>(words.size()), const_cast<char**>(words.data()), ""};
  }
  explicit Parsed(const std::vector<const char*>& words) : options(options_for(words)) {
    options.integer("-b", count, -5, 99, "a count");
    options.real("-bf", ratio, 0, 1, "a ratio");
    options.toggle("-s", first, "");
    options.toggle("-t", second, "");
    arguments = options.parse(1);
  }
  Options options;
  std::int64_t count = options.by_size(1, 2, 3, 4);
  double ratio = 0;
  bool first = false;
  bool second = false;
  std::vector<std::string> arguments;
};

TEST(Options, TakesTheOriginalsSpellings) {
  const Parsed parsed({"-stb7", "file", "-bf", "0.5", "-p3"});
  EXPECT_TRUE(parsed.first && parsed.second);
  EXPECT_EQ(parsed.count, 7);
  EXPECT_EQ(parsed.ratio, 0.5);
  EXPECT_EQ(parsed.arguments, std::vector{"file"s});
  EXPECT_EQ(parsed.options.workers(8), 3);
  EXPECT_EQ(Parsed({}).options.workers(8), 8);
}

TEST(Options, SizeSetsDefaultsThatFlagsOverride) {
  EXPECT_EQ(Parsed({}).count, 1);
  EXPECT_EQ(Parsed({"--size=Bench"}).count, 3);
  EXPECT_EQ(Parsed({"-b", "-2", "--size", "paper"}).count, -2);
}

TEST(Options, NamesWhatIsWrong) {
  const auto parse = [](const std::vector<const char*>& words) {
    return complaint([&] { const Parsed parsed(words); });
  };
  EXPECT_EQ(parse({"-sx"}), "unknown option '-sx'; -h lists the options");
  EXPECT_EQ(parse({"-b"}), "-b needs a value: a count [1]");
  EXPECT_EQ(parse({"-b100"}), "-b must be a whole number from -5 to 99, not '100'");
  EXPECT_EQ(parse({"--size", "big"}), "--size must be test, bench or paper, not 'big'");
  EXPECT_EQ(parse({"one", "two"}), "unexpected argument 'two'; -h shows the usage");
}

TEST(Options, CorruptRevertsOneOfTheChangedPages) {
  const std::span result(edgedsm::allocate<std::byte>(3 * page_bytes), 3 * page_bytes);
  std::fill(result.begin(), result.end(), std::byte{1});
  std::vector earlier(result.size(), std::byte{2});
  std::fill_n(earlier.begin(), page_bytes, std::byte{1});
  Parsed({"--corrupt", "3"}).options.corrupt_if_asked(result, earlier);
  EXPECT_EQ(std::find(result.begin(), result.end(), std::byte{2}), result.begin() + 2 * page_bytes);
  EXPECT_EQ(result.back(), std::byte{2});
  edsm_free(result.data());
}

TEST(Rand48, MatchesTheCLibraryFromAnyPlace) {
  srand48(1);
  for (int place = 0; place < 300; place += 2) {
    Rand48 random(1);
    random.skip(place);
    ASSERT_EQ(random.whole(), lrand48());
    ASSERT_EQ(random.uniform(), drand48());
  }
}

TEST(WorstError, KeepsANaN) {
  WorstError worst;
  for (const double error : {1.0, std::nan(""), 2.0}) worst.add(error);
  EXPECT_FALSE(worst.within(3));
}

}  // namespace
}  // namespace splash
