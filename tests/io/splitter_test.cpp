#include "host/io/text/splitter.h"

#include <csv.h>
#include <fmt/format.h>

#include <bit>
#include <random>

#include "tests/io/fixture.h"

namespace lrgpu {
namespace {

using Records = std::vector<Names>;

Records split(std::string_view text, char delimiter) {
  Records records;
  for (Splitter splitter(text, delimiter, 1); splitter.next_record();) {
    Names& fields = records.emplace_back();
    while (splitter.has_field()) fields.emplace_back(splitter.field());
  }
  return records;
}

// libcsv keeps the blanks and the CRLF inside quotes, which we tidy.
Records split_with_libcsv(std::string_view text, char delimiter) {
  const auto add_field = [](void* bytes, std::size_t size, void* state) {
    std::string field(trim({static_cast<char*>(bytes), size}));
    for (std::size_t at = 0; (at = field.find("\r\n", at)) != std::string::npos; ++at) {
      field.erase(at, 1);
    }
    static_cast<Records*>(state)->back().push_back(field);
  };
  const auto end_record = [](int, void* state) { static_cast<Records*>(state)->emplace_back(); };
  Records records(1);
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  csv_set_delim(&parser, delimiter);
  EXPECT_EQ(csv_parse(&parser, text.data(), text.size(), add_field, end_record, &records),
            text.size());
  EXPECT_EQ(csv_fini(&parser, add_field, end_record, &records), 0);
  csv_free(&parser);
  records.pop_back();
  return records;
}

std::string random_text(std::mt19937& random, std::string_view alphabet, std::size_t longest) {
  std::string text(random() % (longest + 1), ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

std::string random_csv(std::mt19937& random, char delimiter) {
  std::string text;
  for (std::size_t fields = random() % 30; fields > 0; --fields) {
    if (random() % 2 == 0) {
      text += random_text(random, "ab1 .'", 4);
    } else {
      text += random_text(random, " ", 1) + '"';
      for (const char c : random_text(random, "a\",;\t\r\n ", 5)) text.append(c == '"' ? 2 : 1, c);
      text += '"' + random_text(random, " ", 1);
    }
    const std::array<std::string, 3> ends = {"\n", "\r\n", "\r"};
    text += random() % 3 == 0 ? ends.at(random() % 3) : std::string(1, delimiter);
  }
  return text;
}

TEST(Splitter, AgreesWithLibcsv) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 6000; ++trial) {
    const char delimiter = ",;\t"[trial % 3];
    const std::string text = random_csv(random, delimiter);
    ASSERT_EQ(split(text, delimiter), split_with_libcsv(text, delimiter)) << text;
  }
}

TEST(Splitter, CuttingAfterWholeRecordsChangesNothing) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 30000; ++trial) {
    const char delimiter = ",\t "[trial % 3];
    const std::string text = random_text(random, "aa\"\",\t \r\n", 24);
    const std::size_t cut = whole_records(text.substr(0, random() % (text.size() + 1)), delimiter);
    Records parts = split(text.substr(0, cut), delimiter);
    for (const Names& record : split(text.substr(cut), delimiter)) parts.push_back(record);
    ASSERT_EQ(parts, split(text, delimiter)) << text;
    ASSERT_EQ(count_line_ends(text.substr(0, cut)) + count_line_ends(text.substr(cut)),
              count_line_ends(text));
  }
}

TEST(Splitter, FindsTheLastWholeRecord) {
  EXPECT_EQ(whole_records("a,b\nc,\"d\ne", ','), 4);
  EXPECT_EQ(whole_records("5\" nail\nc", ','), 8);
  EXPECT_EQ(count_line_ends("a\r\nb\rc\n\n"), 4);
  EXPECT_EQ(count_line_ends(std::string(1000, '\n')), 1000);
}

TEST(Splitter, TakesRunsOfBlanksAsOneDelimiter) {
  EXPECT_EQ(split("  1 \t 2  \"a b\" \n\n3", ' '), (Records{{"1", "2", "a b"}, {"3"}}));
}

TEST(Numbers, AreReadAsStrtodReadsThem) {
  std::mt19937_64 random(3);
  for (int trial = 0; trial < 300000; ++trial) {
    const double value = trial % 4 == 0 ? std::bit_cast<double>(random() >> 2)
                                        : std::ldexp(static_cast<double>(random()), -(trial % 70));
    const int digits = static_cast<int>(random() % 20);
    const std::string number = trial % 2 == 0 ? fmt::format("{:.{}g}", value, digits)
                                              : fmt::format("{:.{}f}", -value, digits);
    const std::string text = number + "," + std::string(40, '7');
    double read = 0;
    ASSERT_EQ(scan_number(text.data(), text.data() + text.size(), '.', read),
              text.data() + number.size());
    ASSERT_EQ(std::bit_cast<std::uint64_t>(read),
              std::bit_cast<std::uint64_t>(std::strtod(number.c_str(), nullptr)))
        << number;
    ASSERT_EQ(parse_number(number), read);
  }
  for (const char* text :
       {"", "-", ".", "+-1", "--1", "1e", "0x10", "1e999", "inf", "1 2", "1.2.3"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace lrgpu
