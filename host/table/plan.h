// What an input offers, and what is to be done with each of its columns.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/table/vocabulary.h"
#include "lrgpu/schema.h"

namespace lrgpu {

// What is known of an input before its rows are read.
struct Head {
  // Its columns, in the roles that the file itself gives them. `category` is a column whose cells
  // must be kept as text until all are seen, and `ignored` one that a .bin no longer holds.
  Schema schema;
  std::vector<std::string> classes;  // in the order that the file gives them, if it does

  // Rows come as entries, each with an index: the number column's position in `schema`, or where
  // `indexed`, its very name, and `schema` does not list it.
  bool sparse = false;
  bool indexed = false;

  char decimal = '.';
  std::string name;  // of the first file
  std::string format;
  std::vector<std::string> notes;
  Where where;
};

// From the indices of a sparse input to columns.
class ColumnMap {
 public:
  // Column j is indices[j], unless that is negative.
  explicit ColumnMap(std::span<const std::int32_t> indices);

  // -1 for an index that is no column.
  std::int32_t operator()(std::int32_t index) const {
    if (index < std::ssize(low_)) return low_[index];
    const auto found = high_.find(index);
    return found == high_.end() ? -1 : found->second;
  }

 private:
  std::vector<std::int32_t> low_;
  std::unordered_map<std::int32_t, std::int32_t> high_;
};

struct Field {
  enum class Use { skip, number, word, label, weight };

  Use use = Use::skip;
  int slot = -1;  // of a number or a word, in a parsed row
  int vocabulary = -1;
  bool required = false;  // nothing can stand in for a missing value
  bool from_entries = false;
  std::string name;
};

struct Plan {
  std::vector<Field> fields;  // one for each column of the head
  std::vector<Vocabulary> vocabularies;
  std::int64_t width = 0;  // slots
  int label_vocabulary = -1;
  bool has_weights = false;
  Missing missing = Missing::mean;
  bool replay = false;

  // Entries stay entries, and a parsed row has no slots.
  bool sparse = false;
  // For a sparse input: from an index to a field, or where `sparse`, to a column. Unset: the same.
  std::optional<ColumnMap> map;
  bool counts_from_one = false;  // an index stands for a position, so 0 cannot be

  Plan() = default;
  // Reads column j of the schema from column positions[j] of the head, or not at all for -1.
  Plan(const Schema& schema, std::span<const int> positions, const Head& head);

  Shape shape() const;  // of parsed rows
};

// Throws Error, which opens with `owner`, if columns could not be told apart by these names.
void require_distinct(std::span<const std::string> names, const std::string& owner);

// The index that a feature's name spells, if it does.
std::optional<std::int32_t> parse_index(std::string_view name);

}  // namespace lrgpu
