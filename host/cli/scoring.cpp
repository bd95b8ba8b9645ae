#include "host/cli/scoring.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/cli/options/flags.h"
#include "host/cli/output/console.h"
#include "host/report/run.h"

namespace lrgpu::cli {

double threshold_for(const Arguments& arguments, const Model& model) {
  if (arguments.threshold && model.classes.size() > 2) {
    throw UsageError(
        fmt::format("--threshold is for two classes, and the model has {}", model.classes.size()));
  }
  return arguments.threshold.value_or(0.5);
}

TableMetrics evaluate_files(const Input& input, const Model& model, const Arguments& arguments) {
  TableMetrics result = evaluate_input(input, model, arguments.options.resources,
                                       threshold_for(arguments, model), arguments.replay);
  spell_flags(result.reading);
  print_reading(result.reading, false);
  return result;
}

void print_reading(const Reading& reading, bool with_notes) {
  for (const std::string& note : reading.notes) {
    if (std::ranges::count(reading.warnings, note) > 0) {
      print_note("lr_gpu: warning: " + with_flags(note));
    } else if (with_notes) {
      print_note(with_flags(note));
    }
  }
}

std::string format_evaluation(const TableMetrics& evaluated, const Model& model) {
  TextRows rows = report::describe_metrics(evaluated.metrics, model);
  for (const std::string& note : evaluated.reading.notes) rows.push_back({"Note", note});
  const TextRows confusion = report::confusion_table(evaluated.metrics, model);
  return format_table(rows, "l") + "\nConfusion matrix" +
         (confusion.empty() ? ": too large to show; --json has it\n"
                            : '\n' + format_table(confusion, "lr", "  "));
}

}  // namespace lrgpu::cli
