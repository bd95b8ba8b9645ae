// Reading an input for training, and fitting its features on the way.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "host/features/dataset.h"
#include "host/features/row_store.h"
#include "host/io/reader.h"
#include "host/table/levels.h"

namespace lrgpu {

// For Dataset::locate. It stores only where the rows skip a line.
class RowPlaces {
 public:
  void add(const Block& block);
  Place operator()(std::int64_t row) const;

 private:
  struct Run {
    std::int64_t row;
    Place place;
  };
  std::vector<Run> runs_;
  std::int64_t rows_ = 0;
};

// This rank's parsed rows, and what is known of all the ranks'.
struct Parsed {
  std::unique_ptr<RowStore> store;
  Totals totals;
  // For each of the plan's vocabularies, its code for each code in this rank's rows.
  std::vector<std::vector<std::int32_t>> codes;
  std::vector<std::int32_t> classes;   // likewise, the class for each label code
  std::vector<double> successes;       // for grouped rows, what each label code stands for
  Dataset dataset;                     // with its classes, reading and locate
  std::vector<std::string> undecided;  // a message for each column that the user must see to

  // From a value for each of a vocabulary's codes, one for each code in this rank's rows.
  std::vector<double> by_own_code(const Field& field, std::span<const double> values) const;
  // Throws the one Error that reports them all, if there are any.
  void require_all_decided() const;
};

// What the steps of one fitting share.
struct FeatureFitter {
  const FeatureOptions& options;
  ReadLimits limits;
  Communicator* communicator = nullptr;  // null for a single rank

  // `categorical` says of each of the plan's fields whether it is known to hold levels.
  Parsed parse(Reader& reader, Plan& plan, const std::vector<bool>& categorical,
               const std::function<void(const Block&)>& inspect = {}) const;
  // The store's rows, of one element type on every rank, and with classes for label codes.
  std::unique_ptr<RowSource> finish(RowStore& store, int classes,
                                    const std::vector<std::int32_t>& class_of_code) const;

  Dataset fit_table(Reader& reader) const;
  // For a sparse input: the entries stay as they are, but for FeatureOptions::drop.
  Dataset fit_sparse(Reader& reader) const;
};

// Sets rows_skipped, and adds the notes on it.
void note_skipped_rows(const Totals& totals, Reading& reading);

}  // namespace lrgpu
