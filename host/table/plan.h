// What an input offers, and what is to be done with each of its columns.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/table/notation.h"
#include "host/table/values.h"
#include "host/table/vocabulary.h"
#include "lrgpu/schema.h"

namespace lrgpu {

// What is known of an input before its rows are read.
struct InputInfo {
  // Its columns, in the roles that the input itself gives them. `ignored` is one that a .bin no
  // longer holds.
  Schema schema;
  // By position, the first cells of each column that comes as text. Only they tell what it holds,
  // so its role is `category` for now. Any other category is one whatever its levels look like.
  std::map<int, std::vector<std::string>> first_cells;
  std::vector<std::string> classes;  // in the order that the input gives them, if it does

  // Rows come as entries, each with an index: the number column's position in `schema`, or where
  // `indexed`, its very name, and `schema` does not list it.
  bool sparse = false;
  bool indexed = false;

  std::optional<char> decimal = '.';  // unset: 1,234 could be either number
  std::string name;                   // of the first file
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

// What is done with one column of the input.
struct Field {
  enum class Use { skip, number, word, label, weight };

  Use use = Use::skip;
  int slot = -1;  // of a number or a word, in a parsed row
  int vocabulary = -1;
  int echo = -1;          // its place among the columns whose text is passed on
  bool required = false;  // nothing can stand in for a missing value
  bool from_entries = false;
  // Which words are missing: those that are anywhere, also those that are among numbers, or none.
  enum class Gaps { words, numbers, none } gaps = Gaps::words;
  std::string name;
  Notation notation;

  bool wanted() const { return use != Use::skip || echo >= 0; }
  // Whether a reader may put a finite number into the slot itself.
  bool takes_numbers() const { return use == Use::number && echo < 0; }
};

struct Plan {
  std::vector<Field> fields;  // one for each column of the input
  std::vector<Vocabulary> vocabularies;
  std::vector<int> field_of_slot;
  std::int64_t width = 0;  // slots
  int label_vocabulary = -1;
  int weight_field = -1;
  int echoed_columns = 0;
  Missing missing = Missing::mean;
  MissingWords missing_words;
  bool replay = false;
  bool may_be_grouped = false;  // the labels may be successes or their shares

  // Entries stay entries, and a parsed row has no slots.
  bool sparse = false;
  // For a sparse input: from an index to a field, or where `sparse`, to a column. Unset: the same.
  std::optional<ColumnMap> map;
  bool counts_from_one = false;  // an index stands for a position, so 0 cannot be

  Plan() = default;
  // Reads column j of the schema from column positions[j] of the input, or not at all for -1.
  Plan(const Schema& schema, std::span<const int> positions, const InputInfo& info);

  // Reads one more column, from that position.
  Field& add(const Column& column, int position, const InputInfo& info);

  Shape shape() const;  // of parsed rows
};

// Throws Error, which opens with `owner`, if columns could not be told apart by these names.
void require_distinct(std::span<const std::string> names, const std::string& owner);

}  // namespace lrgpu
