#include "host/table/row_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/table/values.h"
#include "lrgpu/error.h"

namespace lrgpu {

using Use = Field::Use;

RowWriter::RowWriter(const Plan& plan, const Head& head, std::int64_t shard, Block& block)
    : plan_(plan), head_(head), block_(block) {
  block.clear();
  block.shard = shard;
  block.new_words.resize(plan.vocabularies.size());
  block.tally.slots.resize(plan.width);
  label_codes_.fill(-1);
  if (!head.sparse || plan.sparse) return;
  scattered_.resize(plan.fields.size());
  for (std::size_t j = 0; j < plan.fields.size(); ++j) {
    if (plan.fields[j].from_entries) entry_fields_.push_back(j);
  }
}

void RowWriter::fail(const std::string& cause) const {
  throw Error(head_.where({block_.shard, line_}) + ": " + cause);
}

double* RowWriter::begin_row(std::int64_t line) {
  line_ = line;
  label_ = -1;
  lacking_.clear();
  row_start_ = block_.values.size();
  block_.values.resize(row_start_ + plan_.width);
  return block_.values.data() + row_start_;
}

void RowWriter::missing(const Field& field) {
  if (field.use == Use::label) return;
  if (field.slot >= 0) {
    block_.values[row_start_ + field.slot] = std::numeric_limits<double>::quiet_NaN();
  }
  lacking_.push_back(&field);
}

std::int32_t RowWriter::code_of(const Field& field, std::string_view word) {
  const Dictionary& known = plan_.vocabularies[field.vocabulary].words();
  if (const std::int32_t code = known.find(word); code >= 0) return code;
  if (is_missing(word)) return -1;
  Block::NewWords& fresh = block_.new_words[field.vocabulary];
  const std::int32_t code = fresh.words.add(word);
  if (code == std::ssize(fresh.lines)) fresh.lines.push_back(line_);
  return known.size() + code;
}

void RowWriter::put_code(const Field& field, std::int32_t code) {
  if (code < 0) {
    missing(field);
  } else if (field.use == Use::label) {
    label_ = code;
  } else {
    block_.values[row_start_ + field.slot] = code;
  }
}

void RowWriter::refuse_text(const Field& field, std::string_view cell, char decimal) const {
  std::string cause = "is not a number";
  if (utf8_prefix(cell) < cell.size()) {
    cause = "is not UTF-8 text; name the file's encoding with --encoding";
  } else if (is_infinite(cell)) {
    cause = "is not finite";
  } else if (parse_any_number(cell)) {
    cause += fmt::format(" where '{}' marks decimals; --decimal sets the mark", decimal);
  } else if (!plan_.replay && !field.required) {
    cause += "; correct it, or name the column in --categorical or --drop";
  }
  fail(fmt::format("column {}: {} {}", in_quotes(field.name), in_quotes(cell), cause));
}

void RowWriter::text(const Field& field, std::string_view cell, char decimal) {
  if (field.use == Use::skip) return;
  if (field.vocabulary >= 0) {
    put_code(field, code_of(field, cell));
  } else if (const std::optional<double> value = parse_number(cell, decimal)) {
    number(field, *value);
  } else if (is_missing(cell)) {
    missing(field);
  } else {
    refuse_text(field, cell, decimal);
  }
}

void RowWriter::number(const Field& field, double value) {
  if (field.use == Use::skip) return;
  if (std::isinf(value))
    fail(fmt::format("column {}: {} is not finite", in_quotes(field.name), value));
  if (std::isnan(value)) {
    missing(field);
  } else if (field.use == Use::number) {
    block_.values[row_start_ + field.slot] = value;
  } else if (field.use == Use::weight) {
    if (value < 0)
      fail(fmt::format("column {}: the weight {} is negative", in_quotes(field.name), value));
    weight_ = value;
  } else if (field.use == Use::label && std::abs(value) < 128 && value == static_cast<int>(value)) {
    std::int32_t& code = label_codes_[static_cast<int>(value) + 128];
    if (code < 0) code = code_of(field, spell_number(value));
    label_ = code;
  } else {
    put_code(field, code_of(field, spell_number(value)));
  }
}

void RowWriter::entries(std::span<const std::int32_t> indices, std::span<const double> values) {
  block_.tally.entries += std::ssize(indices);
  if (plan_.sparse && !plan_.map) {
    block_.column_indices.insert(block_.column_indices.end(), indices.begin(), indices.end());
    block_.values.insert(block_.values.end(), values.begin(), values.end());
    return;
  }
  for (std::size_t k = 0; k < indices.size(); ++k) {
    const std::int32_t column = plan_.map ? (*plan_.map)(indices[k]) : indices[k];
    if (column < 0) {
      if (indices[k] == 0 && plan_.counts_from_one) {
        fail(
            "there is an index 0, but the model's features are not named by index, so 1 is the "
            "first");
      }
      ++block_.tally.ignored_entries;
    } else if (plan_.sparse) {
      block_.column_indices.push_back(column);
      block_.values.push_back(values[k]);
    } else {
      scattered_[column] = values[k];
    }
  }
  for (const std::size_t j : entry_fields_)
    number(plan_.fields[j], std::exchange(scattered_[j], 0));
}

void RowWriter::end_row() {
  Tally& tally = block_.tally;
  const bool unlabelled = plan_.label_vocabulary >= 0 && label_ < 0;
  const bool skipped = unlabelled || (!lacking_.empty() && plan_.missing == Missing::drop);
  block_.kept.push_back(skipped ? 0 : 1);
  if (skipped) {
    ++(unlabelled ? tally.unlabelled : tally.incomplete);
    block_.values.resize(row_start_);
    if (plan_.sparse) block_.column_indices.resize(row_start_);
    return;
  }
  for (const Field* field : lacking_) {
    if (field->required || plan_.missing == Missing::error) {
      fail(fmt::format("column {} has no value", in_quotes(field->name)));
    }
    ++tally.slots[field->slot].missing;
    tally.slots[field->slot].missing_weight += weight_;
  }
  ++block_.rows;
  tally.weight += weight_;
  block_.lines.push_back(line_);
  if (plan_.label_vocabulary >= 0) block_.labels.push_back(label_);
  if (plan_.has_weights) block_.weights.push_back(weight_);
  if (plan_.sparse) block_.row_ends.push_back(std::ssize(block_.values));
}

void RowWriter::finish() {
  block_.tally.rows = block_.rows;
  block_.needs_float64 = true;
  if (plan_.replay) return;
  block_.seal();
  const std::int64_t width = plan_.width;
  std::vector<double> sums(width);
  for (std::int64_t i = 0; i < block_.rows; ++i) {
    const double weight = plan_.has_weights ? block_.weights[i] : 1;
    const double* row = block_.values.data() + i * width;
    for (std::int64_t j = 0; j < width; ++j) sums[j] += weight * (std::isnan(row[j]) ? 0 : row[j]);
  }
  for (std::int64_t j = 0; j < width; ++j) block_.tally.slots[j].sum = sums[j];
}

}  // namespace lrgpu
