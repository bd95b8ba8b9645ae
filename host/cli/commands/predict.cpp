#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/cli/model_saver.h"
#include "host/cli/output/console.h"
#include "host/cli/output/text_output.h"
#include "host/cli/paths.h"
#include "host/cli/scoring.h"
#include "host/support/text_table.h"

namespace lrgpu::cli {
namespace {

class PredictionWriter {
 public:
  PredictionWriter(AtomicFile& file, const Model& model, const Arguments& arguments)
      : file_(file),
        writer_(file, arguments.options.resources.threads),
        terminal_(isatty(file.file().descriptor()) != 0),
        width_(prediction_width(model, arguments.prediction)),
        echoed_(std::ssize(arguments.replay.keep)),
        least_positive_(threshold_for(arguments, model)) {
    const bool margins = arguments.prediction == Prediction::margins;
    if (margins) least_positive_ = std::log(least_positive_ / (1 - least_positive_));
    for (const std::string& name : arguments.replay.keep) header_ += field(name) + ',';
    // Two columns of one name would confuse whatever reads the result.
    header_ += std::ranges::count(arguments.replay.keep, "label") > 0 ? "predicted_label" : "label";
    for (const std::string& name : model.classes) {
      labels_.push_back(field(name));
      if (width_ > 1) header_ += ',' + field((margins ? "margin_" : "p_") + name);
    }
    header_ += width_ > 1 ? "\n" : ",margin\n";
  }

  // Not before the first rows, so that an input that cannot be read prints nothing.
  void write_header() {
    if (!header_.empty()) file_.write(std::exchange(header_, ""));
  }

  void write(const Batch& batch, std::span<const double> values) {
    write_header();
    std::vector<std::int64_t> places(batch.kept.size());
    std::exclusive_scan(batch.kept.begin(), batch.kept.end(), places.begin(), std::int64_t{0});
    const std::int64_t lines = places.empty() ? batch.data.x.rows : std::ssize(places);
    writer_.write(lines, width_ + echoed_, [&](RowRange rows, std::string& text) {
      for (std::int64_t i = rows.first; i < rows.end(); ++i) {
        for (const std::string& cell : std::span(batch.echoed).subspan(i * echoed_, echoed_)) {
          text.append(field(cell)) += ',';
        }
        if (places.empty() || batch.kept[i] != 0) {
          append_row(values.subspan((places.empty() ? i : places[i]) * width_, width_), text);
        } else {
          text.append(width_, ',');
        }
        text += '\n';
      }
    });
  }

 private:
  std::string field(const std::string& text) const {
    return csv_field(terminal_ ? printable(text) : text);
  }

  void append_row(std::span<const double> row, std::string& text) const {
    text += labels_[labels_.size() == 2 ? (row.back() >= least_positive_ ? 1 : 0)
                                        : std::ranges::max_element(row) - row.begin()];
    for (const double value : row) {
      text += ',';
      append_number(text, value);
    }
  }

  AtomicFile& file_;
  ParallelWriter writer_;
  bool terminal_;
  std::int64_t width_, echoed_;
  double least_positive_;  // as a probability, or as log-odds
  std::string header_;
  std::vector<std::string> labels_;
};

}  // namespace

int run_predict(const Arguments& arguments) {
  const std::string out = arguments.out.empty() ? "-" : arguments.out;
  std::vector<std::string> inputs = data_files(arguments);
  inputs.push_back(arguments.model);
  check_outputs({out}, inputs);
  const Model model = load_model_to_apply(arguments.model);
  const Resources& resources = arguments.options.resources;

  AtomicFile file(out);
  PredictionWriter writer(file, model, arguments);
  const Reading reading = predict_batches(
      arguments.input, model, Labels::ignore, arguments.prediction, resources,
      [&](const Batch& batch, std::span<const double> values) { writer.write(batch, values); },
      arguments.replay);
  writer.write_header();
  file.commit();
  print_reading(reading, !arguments.quiet);
  return kSuccess;
}

}  // namespace lrgpu::cli
