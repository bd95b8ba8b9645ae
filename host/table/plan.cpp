#include "host/table/plan.h"

#include <algorithm>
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

Plan::Plan(const Schema& schema, std::span<const int> positions, const InputInfo& info)
    : fields(info.schema.columns.size()), missing(schema.missing), missing_words(schema.na) {
  for (std::size_t j = 0; j < schema.columns.size(); ++j) {
    const Column& column = schema.columns[j];
    if (positions[j] >= 0 && column.role != Column::Role::ignored) add(column, positions[j], info);
  }
}

Field& Plan::add(const Column& column, int position, const InputInfo& info) {
  using Role = Column::Role;
  const Column& source = info.schema.columns[position];
  Field& field = fields[position];
  field.name = source.name;
  field.notation = {column.unit, column.date_format};
  field.from_entries = info.sparse && source.role == Role::number;
  field.required = column.role == Role::weight || column.role == Role::offset;
  if (column.role == Role::weight) {
    field.use = Field::Use::weight;
    weight_field = position;
  } else if (column.role == Role::label) {
    field.use = Field::Use::label;
    label_vocabulary = static_cast<int>(vocabularies.size());
    if (source.role == Role::label && !info.classes.empty()) field.gaps = Field::Gaps::none;
  } else {
    field.use = column.role == Role::category ? Field::Use::word : Field::Use::number;
    field.slot = static_cast<int>(width++);
    field_of_slot.push_back(position);
  }
  if (column.role == Role::label || column.role == Role::category) {
    field.vocabulary = static_cast<int>(vocabularies.size());
    vocabularies.emplace_back(field.name, field.slot);
  }
  return field;
}

Shape Plan::shape() const {
  return {.columns = sparse ? std::numeric_limits<std::int32_t>::max() : width,
          .classes = may_be_grouped ? kMaxShares : kMaxClasses,
          .sparse = sparse,
          .has_labels = label_vocabulary >= 0,
          .has_weights = weight_field >= 0};
}

void require_distinct(std::span<const std::string> names, const std::string& owner) {
  Dictionary seen;
  for (const std::string& name : names) {
    if (const std::int32_t next = seen.size(); seen.add(name) != next) {
      throw Error(owner + " has two columns called " + in_quotes(name));
    }
  }
}

}  // namespace lrgpu
