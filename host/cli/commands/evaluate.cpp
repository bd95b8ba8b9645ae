#include "host/cli/model_saver.h"
#include "host/cli/output/console.h"
#include "host/cli/output/json_output.h"
#include "host/cli/scoring.h"

namespace lrgpu::cli {

int run_evaluate(const Arguments& arguments) {
  const Model model = load_model_to_apply(arguments.model);
  const TableMetrics evaluated = evaluate_files(arguments.input, model, arguments);
  print_result(arguments.json ? evaluation_json(evaluated, model)
                              : format_evaluation(evaluated, model));
  return kSuccess;
}

}  // namespace lrgpu::cli
