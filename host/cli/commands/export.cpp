#include "lrgpu/export.h"

#include <fmt/format.h>

#include "host/cli/model_saver.h"
#include "host/cli/output/console.h"
#include "host/cli/paths.h"

namespace lrgpu::cli {

int run_export(const Arguments& arguments) {
  const std::string format =
      arguments.out_format.empty() ? ending_of(arguments.out) : arguments.out_format;
  if (format != "onnx" && format != "liblinear") {
    throw UsageError(fmt::format(
        "{}: end the name in .onnx, or give --format onnx or --format liblinear", arguments.out));
  }
  check_outputs({arguments.out}, {arguments.model});
  const auto notes = (format == "onnx" ? export_onnx : export_liblinear)(
      load_model_to_apply(arguments.model), arguments.out);
  if (!arguments.quiet) print_notes(notes);
  return kSuccess;
}

}  // namespace lrgpu::cli
