// From the words of a column to its classes, its levels or its numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/table/feature_options.h"
#include "host/table/plan.h"
#include "lrgpu/error.h"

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

// With FeatureOptions::allow_one_class, a lone class is followed by one with no name.
Levels fit_classes(const Vocabulary& labels, const Head& head, const FeatureOptions& options);
Levels fit_levels(const Vocabulary& words);

// Whether the words are all numbers. Unless `categorical`, it refuses a column that seems to be
// spoilt numbers, or a name for each row.
bool holds_numbers(const Vocabulary& words, const Head& head, std::int64_t rows, bool categorical);

// Refuses, before the rest of a large file is read, what the functions above would in the end.
void check_growth(const Vocabulary& words, const Head& head, std::int64_t rows, bool categorical);

}  // namespace lrgpu
