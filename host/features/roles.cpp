#include "host/features/roles.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/table/feature_names.h"
#include "host/table/levels.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

using Role = Column::Role;

bool is_input(Role role) { return role == Role::number || role == Role::category; }
// The format, or a label file, gives the column that role.
bool is_built_in(Role role) { return !is_input(role) && role != Role::ignored; }

// Exactly, or else in another letter case where only one column fits.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<Column>& columns) {
    for (int j = 0; j < std::ssize(columns); ++j) {
      exact_.emplace(columns[j].name, j);
      const auto [entry, added] = folded_.emplace(lower_case(columns[j].name), j);
      if (!added) entry->second = -1;
    }
  }

  int exactly(const std::string& name) const { return at(exact_, name); }
  int roughly(const std::string& name) const {
    const int position = exactly(name);
    return position >= 0 ? position : at(folded_, lower_case(name));
  }

 private:
  using Map = std::unordered_map<std::string, int>;
  static int at(const Map& map, const std::string& key) {
    const auto found = map.find(key);
    return found == map.end() ? -1 : found->second;
  }

  Map exact_, folded_;
};

std::string column_list(const Head& head) {
  std::vector<std::string> names;
  names.reserve(head.schema.columns.size());
  for (const Column& column : head.schema.columns) names.push_back(column.name);
  return (head.schema.named ? "the columns are " : "it has no header, so the columns are ") +
         list_some(names);
}

class RoleGiver {
 public:
  explicit RoleGiver(const Head& head)
      : head_(head), schema_(head.schema), claims_(schema_.columns.size()) {}

  Column& claim(const std::string& name, const std::string& option) {
    const int position = find_column(head_, name, option);
    Column& column = schema_.columns[position];
    if (!claims_[position].empty() && claims_[position] != option) {
      throw UsageError(fmt::format("column {} is named in both {} and {}", in_quotes(column.name),
                                   claims_[position], option));
    }
    if (head_.schema.columns[position].role == Role::ignored && option != "--drop") {
      throw Error(fmt::format("{}: column {} was dropped when {} was made", option,
                              in_quotes(column.name), head_.name));
    }
    claims_[position] = option;
    return column;
  }

  // Takes the role from any column that has it.
  void give(Role role, std::span<const std::string> names, const std::string& option) {
    if (names.empty() || names.front().empty()) return;
    for (Column& column : schema_.columns) {
      if (column.role == role) column.role = Role::ignored;
    }
    for (int k = 0; k < std::ssize(names); ++k) {
      Column& column = claim(names[k], option);
      if (column.role == role) throw UsageError(option + " names a column twice");
      column = {.name = column.name, .role = role, .output = k};
    }
  }

  // The last column that nothing else has a claim on.
  void choose_label() {
    if (std::ranges::count(schema_.columns, Role::label, &Column::role) > 0) return;
    for (auto j = std::ssize(schema_.columns) - 1; j >= 0; --j) {
      Column& column = schema_.columns[j];
      if (!is_input(column.role)) continue;
      column = {.name = column.name, .role = Role::label};
      return;
    }
    throw Error(head_.name + ": no column is left to be the label");
  }

  Schema& schema() { return schema_; }

 private:
  const Head& head_;
  Schema schema_;
  std::vector<std::string> claims_;
};

void match_built_in(const Schema& schema, const Head& head, std::vector<int>& positions) {
  for (int position = 0; position < std::ssize(head.schema.columns); ++position) {
    const Column& own = head.schema.columns[position];
    if (!is_built_in(own.role) || std::ranges::count(positions, position) > 0) continue;
    for (std::size_t j = 0; j < positions.size(); ++j) {
      const Column& column = schema.columns[j];
      if (positions[j] < 0 && column.role == own.role && column.output == own.output) {
        positions[j] = position;
      }
    }
  }
}

std::vector<int> match_by_name(const Schema& schema, const Head& head) {
  const NameIndex index(head.schema.columns);
  std::vector<int> positions;
  std::vector<bool> taken(head.schema.columns.size());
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
    if (positions[j] >= 0 && head.schema.columns[positions[j]].role == Role::ignored) {
      positions[j] = -1;
    }
  }
  match_built_in(schema, head, positions);
  for (std::size_t j = 0; j < positions.size(); ++j) {
    if (positions[j] >= 0 || !schema.columns[j].name.empty()) continue;
    for (int position = 0; position < std::ssize(taken); ++position) {
      if (!taken[position] && is_input(head.schema.columns[position].role)) positions[j] = position;
    }
  }
  return positions;
}

std::vector<int> match_by_position(const Schema& schema, const Head& head) {
  std::vector<int> plain;
  for (int j = 0; j < std::ssize(head.schema.columns); ++j) {
    if (!is_built_in(head.schema.columns[j].role)) plain.push_back(j);
  }
  if (plain.size() == schema.columns.size()) return plain;
  std::vector<int> positions(schema.columns.size(), -1);
  match_built_in(schema, head, positions);
  std::vector<std::size_t> open;
  for (std::size_t j = 0; j < positions.size(); ++j) {
    if (positions[j] < 0 && schema.columns[j].role != Role::label) open.push_back(j);
  }
  if (open.size() != plain.size()) {
    throw Error(fmt::format("{} has {}, but the model takes {}, or {} without the label", head.name,
                            counted(std::ssize(plain), "column"), open.size() + 1, open.size()));
  }
  for (std::size_t k = 0; k < open.size(); ++k) positions[open[k]] = plain[k];
  return positions;
}

}  // namespace

int find_column(const Head& head, const std::string& name, const std::string& option) {
  const std::vector<Column>& columns = head.schema.columns;
  const auto exact = std::ranges::find(columns, name, &Column::name);
  if (exact != columns.end()) return static_cast<int>(exact - columns.begin());
  if (const int position = NameIndex(columns).roughly(name); position >= 0) return position;
  const int number = name.starts_with('c') ? parse_index(name.substr(1)).value_or(0) : 0;
  if (number >= 1 && number <= std::ssize(columns)) return number - 1;
  throw Error(fmt::format("{}: {} has no column {}; {}", option, head.name, in_quotes(name),
                          column_list(head)));
}

Schema assign_roles(const Head& head, const FeatureOptions& options) {
  RoleGiver giver(head);
  giver.give(Role::label, {&options.label, 1}, "--label");
  giver.give(Role::weight, {&options.weight, 1}, "--weight");
  giver.give(Role::offset, options.offsets, "--offset");
  for (const std::string& name : options.drop) {
    Column& column = giver.claim(name, "--drop");
    column = {.name = column.name, .role = Role::ignored};
  }
  giver.choose_label();

  Schema& schema = giver.schema();
  for (const std::string& name : options.categorical) {
    if (schema.columns[find_column(head, name, "--categorical")].role == Role::label) continue;
    Column& column = giver.claim(name, "--categorical");
    if (column.role != Role::category) column = {.name = column.name, .role = Role::category};
  }
  for (const std::string& name : options.sqrt) {
    Column& column = giver.claim(name, "--sqrt");
    if (!is_input(column.role)) {
      throw UsageError(fmt::format("--sqrt: column {} is not a feature", in_quotes(column.name)));
    }
    column.sqrt = true;
  }
  if (options.poly > 1) schema.poly = options.poly;
  if (options.missing != Missing::mean) schema.missing = options.missing;
  return schema;
}

void choose_references(Schema& schema, const Head& head, const FeatureOptions& options) {
  for (const auto& [name, level] : options.references) {
    Column& column = schema.columns[find_column(head, name, "--reference")];
    if (column.role != Role::category) {
      throw Error(
          fmt::format("--reference: column {} has no levels; --categorical would give it some",
                      in_quotes(column.name)));
    }
    Levels levels{column.levels};
    if (column.missing_level) levels.names.emplace_back("(missing)");
    column.baseline = levels.find(level, "--reference " + in_quotes(column.name));
  }
}

std::vector<int> match_columns(const Schema& schema, const Head& head, Labels labels) {
  const auto first_lacking = [&](const std::vector<int>& positions) -> const Column* {
    for (std::size_t j = 0; j < positions.size(); ++j) {
      const Role role = schema.columns[j].role;
      if (positions[j] < 0 && (is_input(role) || role == Role::offset)) return &schema.columns[j];
    }
    return nullptr;
  };
  std::vector<int> positions;
  if (head.schema.named) positions = match_by_name(schema, head);
  if (!head.schema.named || (!schema.named && first_lacking(positions) != nullptr)) {
    positions = match_by_position(schema, head);
  }
  for (int& position : positions) {
    if (position >= 0 && head.schema.columns[position].role == Role::ignored) position = -1;
  }
  if (const Column* column = first_lacking(positions)) {
    throw Error(fmt::format("{} has no column {}, which the model needs; {}", head.name,
                            in_quotes(column->name), column_list(head)));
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
    throw Error(fmt::format("{} has no label column{}; --labels can name a file of labels",
                            head.name, label));
  }
  return positions;
}

}  // namespace lrgpu
