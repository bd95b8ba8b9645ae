#include "host/table/plan.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "host/table/values.h"
#include "lrgpu/error.h"

namespace lrgpu {

ColumnMap::ColumnMap(std::span<const std::int32_t> indices) {
  // A table where that costs little beside the columns themselves.
  const std::int64_t limit = 8 * std::ssize(indices) + (1 << 16);
  for (std::int32_t column = 0; column < std::ssize(indices); ++column) {
    const std::int32_t index = indices[column];
    if (index >= limit) {
      high_[index] = column;
    } else if (index >= 0) {
      if (index >= std::ssize(low_)) low_.resize(index + 1, -1);
      low_[index] = column;
    }
  }
}

Plan::Plan(const Schema& schema, std::span<const int> positions, const Head& head)
    : fields(head.schema.columns.size()), missing(schema.missing) {
  using Role = Column::Role;
  for (std::size_t j = 0; j < schema.columns.size(); ++j) {
    const Column& column = schema.columns[j];
    if (positions[j] < 0 || column.role == Role::ignored) continue;
    const Column& source = head.schema.columns[positions[j]];
    Field& field = fields[positions[j]];
    field.name = source.name;
    field.from_entries = head.sparse && source.role == Role::number;
    field.required = column.role == Role::weight || column.role == Role::offset;
    if (column.role == Role::weight) {
      field.use = Field::Use::weight;
      has_weights = true;
    } else if (column.role == Role::label) {
      field.use = Field::Use::label;
      label_vocabulary = static_cast<int>(vocabularies.size());
    } else {
      field.use = column.role == Role::category ? Field::Use::word : Field::Use::number;
      field.slot = static_cast<int>(width++);
    }
    if (column.role == Role::label || column.role == Role::category) {
      field.vocabulary = static_cast<int>(vocabularies.size());
      vocabularies.emplace_back(field.name, field.slot);
    }
  }
}

Shape Plan::shape() const {
  return {.columns = sparse ? std::numeric_limits<std::int32_t>::max() : width,
          .classes = kMaxClasses,
          .sparse = sparse,
          .has_labels = label_vocabulary >= 0,
          .has_weights = has_weights};
}

void require_distinct(std::span<const std::string> names, const std::string& owner) {
  Dictionary seen;
  for (const std::string& name : names) {
    if (const std::int32_t next = seen.size(); seen.add(name) != next) {
      throw Error(owner + " has two columns called " + in_quotes(name));
    }
  }
}

std::optional<std::int32_t> parse_index(std::string_view name) {
  std::uint32_t index = 0;
  const char *first = name.data(), *last = first + name.size();
  const auto [stop, error] = std::from_chars(first, last, index);
  if (error != std::errc() || stop != last || index >= std::numeric_limits<std::int32_t>::max()) {
    return std::nullopt;
  }
  return static_cast<std::int32_t>(index);
}

}  // namespace lrgpu
