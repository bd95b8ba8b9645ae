// Delimited text as records and fields.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "host/table/scan_number.h"
#include "host/table/values.h"

namespace lrgpu {

inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// Steps over the LF, CR or CRLF that begins at `at`.
inline const char* past_line_end(const char* at, const char* end) {
  return at + (*at == '\r' && at + 1 != end && at[1] == '\n' ? 2 : 1);
}

// Follows RFC 4180, and also takes LF and CR as line ends, skips blank lines and trims the blanks
// around a field. A quote is special only where it opens a field.
class Splitter {
 public:
  enum class Fault { none, unclosed_quote, text_after_quote };

  // A delimiter of ' ' stands for runs of spaces and tabs.
  Splitter(std::string_view text, char delimiter, std::int64_t first_line, char quote = '"')
      : at_(text.data()),
        end_(at_ + text.size()),
        delimiter_(delimiter),
        quote_(quote),
        line_(first_line) {}

  // Moves to the next record, once the fields of this one are used up. False at the end.
  bool next_record();
  bool has_field() const { return has_field_; }
  // Valid until the next call.
  std::string_view field();

  // Takes the next field if it is a finite number with nothing around it. That is most of a large
  // file, and needs no search for the field's end.
  [[gnu::always_inline]] bool plain_number(char decimal, double& value) {
    const char* stop = scan_number(at_, end_, decimal, value);
    if (stop == nullptr || stop == end_) return false;
    if (*stop == delimiter_ && delimiter_ != ' ') {
      at_ = stop + 1;
      return true;
    }
    if (!ends_field(*stop)) return false;
    at_ = stop;
    pass_delimiter();
    return true;
  }

  std::string_view rest() const { return {at_, end_}; }
  std::int64_t line() const { return line_; }
  Fault fault() const { return fault_; }  // in this record

 private:
  bool is_padding(char c) const { return is_blank(c) && (c != delimiter_ || c == ' '); }
  bool ends_field(char c) const {
    return c == delimiter_ || is_line_end(c) || (delimiter_ == ' ' && c == '\t');
  }
  void skip_padding() {
    while (at_ != end_ && is_padding(*at_)) ++at_;
  }
  void pass_delimiter() {
    if (delimiter_ == ' ') skip_padding();
    has_field_ = at_ != end_ && !is_line_end(*at_);
    if (has_field_ && delimiter_ != ' ') ++at_;
  }
  std::string_view quoted_field();

  const char* at_;
  const char* end_;
  char delimiter_;
  char quote_;
  bool has_field_ = false;
  Fault fault_ = Fault::none;
  std::int64_t line_;
  std::string unescaped_;
};

// LF, CRLF and a lone CR count one each.
std::int64_t count_line_ends(std::string_view text);

// The length of the whole lines that open a text which goes on.
std::size_t whole_lines(std::string_view text);
// Likewise the whole records, whose quoted fields may hold line ends.
std::size_t whole_records(std::string_view text, char delimiter, char quote = '"');

}  // namespace lrgpu
