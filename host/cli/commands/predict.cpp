#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "host/cli/model_saver.h"
#include "host/cli/output/console.h"
#include "host/cli/output/text_output.h"
#include "host/cli/paths.h"
#include "host/cli/scoring.h"

namespace lrgpu::cli {
namespace {

class PredictionWriter {
 public:
  PredictionWriter(AtomicFile& file, const Model& model, double threshold, int threads)
      : file_(file), writer_(file, threads), threshold_(threshold) {
    const bool terminal = isatty(file.file().descriptor()) != 0;
    for (const std::string& name : model.classes) {
      const std::string label = terminal ? printable(name) : name;
      labels_.push_back(csv_field(label));
      header_ += ',' + csv_field("p_" + label);
    }
    header_ += '\n';
  }

  // Not before the first rows, so that an input that cannot be read prints nothing.
  void write_header() {
    if (!header_.empty()) file_.write(std::exchange(header_, ""));
  }

  void write(const Batch& batch, std::span<const double> probabilities) {
    write_header();
    const std::int64_t classes = std::ssize(labels_);
    std::vector<std::int64_t> places(batch.kept.size());
    std::exclusive_scan(batch.kept.begin(), batch.kept.end(), places.begin(), std::int64_t{0});
    const std::int64_t lines = places.empty() ? batch.data.x.rows : std::ssize(places);
    writer_.write(lines, classes, [&](RowRange rows, std::string& text) {
      for (std::int64_t i = rows.first; i < rows.end(); ++i) {
        if (places.empty() || batch.kept[i] != 0) {
          append_row(probabilities.subspan((places.empty() ? i : places[i]) * classes, classes),
                     text);
        } else {
          text.append(classes, ',');
        }
        text += '\n';
      }
    });
  }

 private:
  void append_row(std::span<const double> row, std::string& text) const {
    text += labels_[row.size() == 2 ? (row[1] >= threshold_ ? 1 : 0)
                                    : std::ranges::max_element(row) - row.begin()];
    for (const double probability : row) {
      text += ',';
      append_number(text, probability);
    }
  }

  AtomicFile& file_;
  ParallelWriter writer_;
  double threshold_;
  std::string header_ = "label";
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
  PredictionWriter writer(file, model, threshold_for(arguments, model), resources.threads);
  const Reading reading = predict_batches(
      arguments.input, model, Labels::ignore, Prediction::probabilities, resources,
      [&](const Batch& batch, std::span<const double> values) { writer.write(batch, values); });
  writer.write_header();
  file.commit();
  if (!arguments.quiet) print_notes(reading.notes);
  return kSuccess;
}

}  // namespace lrgpu::cli
