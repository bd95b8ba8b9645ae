#include "lrgpu/export.h"

#include <fmt/format.h>

#include "host/cli/model_saver.h"
#include "host/cli/options/flags.h"
#include "host/cli/output/console.h"
#include "host/cli/paths.h"

namespace lrgpu::cli {

int run_export(const Arguments& arguments) {
  const std::string format =
      arguments.out_format.empty() ? ending_of(arguments.out) : arguments.out_format;
  const auto write = format == "onnx"        ? export_onnx
                     : format == "sql"       ? export_sql
                     : format == "liblinear" ? export_liblinear
                                             : nullptr;
  if (write == nullptr) {
    throw UsageError(
        fmt::format("{}: end the name in .onnx or .sql, or give --format", arguments.out));
  }
  check_outputs({arguments.out}, {arguments.model});
  std::vector<std::string> notes = write(load_model_to_apply(arguments.model), arguments.out);
  for (std::string& note : notes) note = with_flags(note);
  if (!arguments.quiet) print_notes(notes);
  return kSuccess;
}

}  // namespace lrgpu::cli
