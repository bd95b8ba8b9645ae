// How a delimited file is laid out, told from its first lines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/io/input.h"
#include "lrgpu/error.h"

namespace lrgpu {

constexpr std::int64_t kMaxColumns = 1 << 22;

// The columns that a model, or an earlier shard, leads one to look for.
struct Expected {
  std::vector<std::string> names;
  bool named = false;
  bool indexed = false;  // as LIBSVM's are
  std::optional<char> decimal;
  std::vector<std::string> needed;  // those of the names that a model cannot do without
};

struct Layout {
  char delimiter = ',';
  char quote = '"';
  std::optional<char> decimal;  // unset: no number showed one
  bool header = false;
  bool index_column = false;  // each row opens with its number or name; `names` leaves that out
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> first_cells;  // for each name
  std::vector<bool> numeric;  // for each field, the index too: most of its first cells are numbers
  bool has_rows = false;
  std::int64_t title_lines = 0;

  std::size_t rows_offset = 0;  // where the rows start in the text
  std::int64_t rows_line = 1;
};

// `text` opens the file and ends with a whole line. Throws Error where it is ambiguous.
Layout find_layout(std::string_view text, const std::string& file, const Input& input,
                   const Expected& expected);

}  // namespace lrgpu
