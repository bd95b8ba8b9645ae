#include "host/io/text/splitter.h"

#include <algorithm>

namespace lrgpu {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// The quote that ends the field whose contents start at `from`.
std::size_t closing_quote(std::string_view text, std::size_t from, char quote) {
  std::size_t at = text.find(quote, from);
  while (at != kNone && at + 1 < text.size() && text[at + 1] == quote)
    at = text.find(quote, at + 2);
  return at;
}

bool opens_field(std::string_view text, std::size_t at, char delimiter) {
  for (; at > 0; --at) {
    const char before = text[at - 1];
    if (before == delimiter || is_line_end(before)) return true;
    if (!is_blank(before)) return false;
    if (delimiter == ' ') return true;
  }
  return true;
}

}  // namespace

bool Splitter::next_record() {
  fault_ = Fault::none;
  for (skip_padding(); at_ != end_ && is_line_end(*at_); skip_padding()) {
    at_ = past_line_end(at_, end_);
    ++line_;
  }
  has_field_ = at_ != end_;
  return has_field_;
}

std::string_view Splitter::field() {
  skip_padding();
  const bool quoted = at_ != end_ && *at_ == quote_;
  std::string_view text = quoted ? quoted_field() : std::string_view();
  const char* start = at_;
  while (at_ != end_ && !ends_field(*at_)) ++at_;
  if (!quoted) {
    text = {start, at_};
  } else if (!trim({start, at_}).empty()) {
    fault_ = Fault::text_after_quote;
  }
  pass_delimiter();
  return trim(text);
}

std::string_view Splitter::quoted_field() {
  const std::string_view ahead = rest().substr(1);
  const std::size_t close = closing_quote(ahead, 0, quote_);
  const std::string_view text = ahead.substr(0, close);
  if (close == kNone) fault_ = Fault::unclosed_quote;
  at_ = close == kNone ? end_ : at_ + close + 2;
  if (std::ranges::none_of(text, [&](char c) { return c == quote_ || is_line_end(c); }))
    return text;

  line_ += count_line_ends(text);
  unescaped_.clear();
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == quote_ || text.substr(i).starts_with("\r\n")) ++i;
    unescaped_ += text[i];
  }
  return unescaped_;
}

std::int64_t count_line_ends(std::string_view text) {
  if (text.empty()) return 0;
  std::int64_t count = is_line_end(text.back()) ? 1 : 0;
  // A byte-wide counter lets the compiler use every SIMD lane.
  constexpr std::size_t kRun = 240;
  const char* bytes = text.data();
  for (std::size_t start = 0; start + 1 < text.size(); start += kRun) {
    const std::size_t stop = std::min(start + kRun, text.size() - 1);
    std::uint8_t run = 0;
    for (std::size_t i = start; i < stop; ++i) {
      run += (bytes[i] == '\n') | ((bytes[i] == '\r') & (bytes[i + 1] != '\n'));
    }
    count += run;
  }
  return count;
}

std::size_t whole_lines(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);  // its LF may be still to come
  return std::find_if(text.rbegin(), text.rend(), is_line_end).base() - text.begin();
}

std::size_t whole_records(std::string_view text, char delimiter, char quote) {
  std::size_t whole = 0;
  for (std::size_t from = 0;;) {
    std::size_t open = text.find(quote, from);
    while (open != kNone && !opens_field(text, open, delimiter)) open = text.find(quote, open + 1);
    const std::string_view bare =
        open == kNone ? text.substr(from) : text.substr(from, open + 1 - from);
    if (const std::size_t length = whole_lines(bare); length > 0) whole = from + length;
    const std::size_t close = open == kNone ? kNone : closing_quote(text, open + 1, quote);
    if (close == kNone) return whole;
    from = close + 1;
  }
}

}  // namespace lrgpu
