// From the words of a column to its classes or its levels.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/table/plan.h"
#include "host/table/typing.h"
#include "lrgpu/error.h"
#include "lrgpu/features.h"

namespace lrgpu {

// Sorted names, each for all the spellings of one value.
struct Levels {
  std::vector<std::string> names;
  std::vector<std::int32_t> of_code;  // 0 for a word that only skipped rows had

  // Two names that differ only in letter case or a final point, as text for a message, if any do.
  std::optional<std::string> lookalikes() const;
  // The level that the user means by `name`. Throws Error, which opens with `option`.
  int find(const std::string& name, const std::string& option) const;
};

struct Classes : Levels {
  std::vector<std::string> positive;  // as in Schema
  std::vector<std::string> notes;
};

// With FeatureOptions::allow_one_class, a lone class is followed by one with no name.
Classes fit_classes(const Vocabulary& labels, const InputInfo& info, const FeatureOptions& options);
Levels fit_levels(const Vocabulary& words);

// The words that rows have, with their codes.
struct UsedWords {
  std::vector<WordCount> words;
  std::vector<std::int32_t> codes;

  explicit UsedWords(const Vocabulary& vocabulary);
};

// Throws Error("<where it first is>: column <name>: <word> <cause>").
[[noreturn]] void refuse_word(const Vocabulary& words, std::int32_t code, const InputInfo& info,
                              const std::string& cause);
// Spreadsheets end in sums, and files joined with `cat` repeat their header.
void refuse_stray_rows(const Vocabulary& words, const InputInfo& info);

// Before the rest of a large file is read: refuses too many classes or levels, and unless the
// column is `categorical`, abandons one of identifiers.
void limit_growth(Vocabulary& words, const InputInfo& info, std::int64_t rows, bool categorical);

}  // namespace lrgpu
