// What the tests of the readers share.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "host/features/dataset.h"
#include "host/table/terms.h"
#include "tests/formats/scratch.h"

namespace lrgpu {

using Names = std::vector<std::string>;
using Numbers = std::vector<std::vector<double>>;

// Rows in a form that compares and prints.
struct Rows {
  Numbers x;
  std::vector<std::int32_t> labels;
  std::vector<double> weights;
  std::vector<double> offsets;

  void add(const RowSource& source);
  bool operator==(const Rows&) const = default;
};
void PrintTo(const Rows& rows, std::ostream* out);

Rows rows_of(const Dataset& dataset);
Model model_of(const Dataset& dataset);

struct Replayed {
  Rows rows;
  std::vector<std::uint8_t> kept;  // for every row of the input
  Reading reading;
  std::int64_t largest_batch_bytes = 0;
};
Replayed replay(const Input& input, const Model& model, Labels labels = Labels::require);

testing::AssertionResult has_note(const Reading& reading, std::string_view part);

// The text of a .npy with these float64 values.
std::string npy_bytes(const Numbers& rows);

// A seeded table with a header: three numbers, a text column, and labels no and yes.
std::string random_table(std::int64_t rows, unsigned seed, bool with_missing = false);
std::string random_libsvm(std::int64_t rows, unsigned seed);

class ReaderTest : public ScratchTest {
 protected:
  std::string write(std::string_view bytes, const std::string& name = "data") const;
  Dataset open(std::string_view bytes, const FeatureOptions& options = {}, Input input = {}) const;
  Replayed score(std::string_view bytes, const Model& model, Labels labels = Labels::require) const;
  std::string convert(std::string_view bytes, const std::string& name,
                      const FeatureOptions& options = {}) const;
  testing::AssertionResult refused(std::string_view bytes, std::string_view cause,
                                   const FeatureOptions& options = {},
                                   const Input& input = {}) const;
};

}  // namespace lrgpu
