#include "host/features/column_matching.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/table/terms.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

using Role = Column::Role;

// The format, or a label file, gives the column that role.
bool is_built_in(Role role) { return !is_input(role) && role != Role::ignored; }

// Exactly, or else in another letter case where only one column fits.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<Column>& columns) {
    for (int j = 0; j < std::ssize(columns); ++j) {
      exact_.emplace(columns[j].name, j);
      const auto [entry, added] = folded_.emplace(fold(columns[j].name), j);
      if (!added) entry->second = -1;
    }
  }

  int exactly(const std::string& name) const { return at(exact_, name); }
  int roughly(const std::string& name) const {
    const int position = exactly(name);
    return position >= 0 ? position : at(folded_, fold(name));
  }

 private:
  // Models from before single quotes were read as quotes have them in their names.
  static std::string fold(std::string_view name) { return lower_case(without_single_quotes(name)); }

  using Map = std::unordered_map<std::string, int>;
  static int at(const Map& map, const std::string& key) {
    const auto found = map.find(key);
    return found == map.end() ? -1 : found->second;
  }

  Map exact_, folded_;
};

std::string column_list(const InputInfo& info) {
  std::vector<std::string> names;
  names.reserve(info.schema.columns.size());
  for (const Column& column : info.schema.columns) names.push_back(column.name);
  return (info.schema.named ? "the columns are " : "it has no header, so the columns are ") +
         list_quoted(names);
}

void match_built_in(const Schema& schema, const InputInfo& info, std::vector<int>& positions) {
  for (int position = 0; position < std::ssize(info.schema.columns); ++position) {
    const Column& own = info.schema.columns[position];
    if (!is_built_in(own.role) || std::ranges::count(positions, position) > 0) continue;
    for (std::size_t j = 0; j < positions.size(); ++j) {
      const Column& column = schema.columns[j];
      if (positions[j] < 0 && column.role == own.role && column.output == own.output) {
        positions[j] = position;
      }
    }
  }
}

std::vector<int> match_by_name(const Schema& schema, const InputInfo& info) {
  const NameIndex index(info.schema.columns);
  std::vector<int> positions;
  std::vector<bool> taken(info.schema.columns.size());
  for (const Column& column : schema.columns) {
    positions.push_back(index.exactly(column.name));
    if (positions.back() >= 0) taken[positions.back()] = true;
  }
  for (std::size_t j = 0; j < positions.size(); ++j) {
    const int position = positions[j] < 0 ? index.roughly(schema.columns[j].name) : -1;
    if (position >= 0 && !taken[position]) {
      positions[j] = position;
      taken[position] = true;
    }
    if (positions[j] >= 0 && info.schema.columns[positions[j]].role == Role::ignored) {
      positions[j] = -1;
    }
  }
  match_built_in(schema, info, positions);
  for (std::size_t j = 0; j < positions.size(); ++j) {
    if (positions[j] >= 0 || !schema.columns[j].name.empty()) continue;
    for (int position = 0; position < std::ssize(taken); ++position) {
      if (!taken[position] && is_input(info.schema.columns[position].role)) positions[j] = position;
    }
  }
  return positions;
}

std::vector<int> match_by_position(const Schema& schema, const InputInfo& info) {
  std::vector<int> plain;
  for (int j = 0; j < std::ssize(info.schema.columns); ++j) {
    if (!is_built_in(info.schema.columns[j].role)) plain.push_back(j);
  }
  if (plain.size() == schema.columns.size()) return plain;
  std::vector<int> positions(schema.columns.size(), -1);
  match_built_in(schema, info, positions);
  std::vector<std::size_t> open;
  for (std::size_t j = 0; j < positions.size(); ++j) {
    if (positions[j] < 0 && schema.columns[j].role != Role::label) open.push_back(j);
  }
  if (open.size() != plain.size()) {
    throw Error(fmt::format("{} has {}, but the model takes {}, or {} without the label", info.name,
                            counted(std::ssize(plain), "column"), open.size() + 1, open.size()));
  }
  for (std::size_t k = 0; k < open.size(); ++k) positions[open[k]] = plain[k];
  return positions;
}

}  // namespace

int find_column(const InputInfo& info, const std::string& name, const std::string& option) {
  const std::vector<Column>& columns = info.schema.columns;
  const auto exact = std::ranges::find(columns, name, &Column::name);
  if (exact != columns.end()) return static_cast<int>(exact - columns.begin());
  if (const int position = NameIndex(columns).roughly(name); position >= 0) return position;
  const int number = name.starts_with('c') ? parse_index(name.substr(1)).value_or(0) : 0;
  if (number >= 1 && number <= std::ssize(columns)) return number - 1;
  throw Error(fmt::format("`{}`: {} has no column {}; {}", option, info.name, in_quotes(name),
                          column_list(info)));
}

DateFormats::DateFormats(std::span<const std::string> option, const InputInfo& info) {
  for (const std::string& entry : option) {
    const std::size_t directive = entry.rfind('%'), equals = entry.rfind('=', directive);
    if (directive == std::string::npos) {
      throw UsageError(
          fmt::format("`date_format`: {} is no format such as %d/%m/%Y", in_quotes(entry)));
    }
    std::string format = entry.substr(equals + 1);
    // Python's directive for a second's fraction, which is read here without being asked for.
    format = format.substr(0, format.find(".%f"));
    if (equals == std::string::npos) {
      general = format;
    } else {
      by_position[find_column(info, entry.substr(0, equals), "date_format")] = format;
    }
  }
}

std::vector<int> match_columns(const Schema& schema, const InputInfo& info, Labels labels) {
  const auto first_lacking = [&](const std::vector<int>& positions) -> const Column* {
    for (std::size_t j = 0; j < positions.size(); ++j) {
      const Role role = schema.columns[j].role;
      if (positions[j] < 0 && (is_input(role) || role == Role::offset)) return &schema.columns[j];
    }
    return nullptr;
  };
  std::vector<int> positions;
  if (info.schema.named) positions = match_by_name(schema, info);
  if (!info.schema.named || (!schema.named && first_lacking(positions) != nullptr)) {
    positions = match_by_position(schema, info);
  }
  for (int& position : positions) {
    if (position >= 0 && info.schema.columns[position].role == Role::ignored) position = -1;
  }
  if (const Column* column = first_lacking(positions)) {
    throw Error(fmt::format("{} has no column {}, which the model needs; {}", info.name,
                            in_quotes(column->name), column_list(info)));
  }
  bool has_label = false;
  std::string label;
  for (std::size_t j = 0; j < positions.size(); ++j) {
    const Column& column = schema.columns[j];
    if (column.role == Role::label) {
      has_label = positions[j] >= 0;
      if (!column.name.empty()) label = " " + in_quotes(column.name);
    }
    if (labels == Labels::ignore && (column.role == Role::label || column.role == Role::weight)) {
      positions[j] = -1;
    }
  }
  if (labels == Labels::require && !has_label) {
    throw Error(fmt::format("{} has no label column{}; `labels` can name a file of labels",
                            info.name, label));
  }
  return positions;
}

}  // namespace lrgpu
