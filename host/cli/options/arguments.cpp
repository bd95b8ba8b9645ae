#include "host/cli/options/arguments.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/cli/options/option_groups.h"
#include "host/support/text_table.h"

namespace lrgpu::cli {
namespace {

struct Command {
  std::string name;
  int (*run)(const Arguments&);
  std::string purpose;
  std::vector<OptionGroup> groups;
  std::string examples;
};

std::string list_kinds() {
  TextRows rows;
  for (const SyntheticKind& kind : synthetic_kinds()) {
    rows.push_back(
        {std::string(kind.name), std::to_string(kind.columns), std::string(kind.description)});
  }
  return "\nKinds, with their own number of columns:\n" + format_table(rows, "lrl", "  ");
}

std::vector<Command> commands(Arguments& to) {
  const OptionGroup input = input_options(to), columns = column_options(to),
                    model = model_options(to), solver = solver_options(to),
                    device = device_options(to);
  const Option json = json_option(to), quiet = quiet_option(to);
  const OptionGroup to_read = {"Model", {model_to_read(to)}};
  OptionGroup to_score = input;
  to_score.options.push_back(
      date_format_option(to.replay.date_format, "In place of the model's; also COL=FORMAT"));
  return {
      {"train",
       run_train,
       "Fit a model, print a summary and save it (the default)",
       {input, columns, model, inference_options(to), solver, device, training_outputs(to)},
       "  lr_gpu --data loans.csv --label default --drop id --summary\n"
       "  lr_gpu --data trips.parquet --spline hour --interact day:zone --C 1\n"
       "  lr_gpu --data clicks.svm.gz --cv 5 --valid held_out.svm --report fit.html\n"
       "  lr_gpu --data big.bin --solver gd --standardize --iters 5000\n"
       "  mpirun -n 8 lr_gpu --data shard*.bin --model big.model.json\n"},
      {"predict",
       run_predict,
       "Write each row's predicted label and probabilities as CSV",
       {to_read,
        to_score,
        device,
        {"Results",
         {out_option(to, "Default: standard output", Option::optional), keep_option(to),
          margins_option(to), threshold_option(to), quiet}}},
       "  lr_gpu predict --model loans.model.json --data new.csv --keep id --out scores.csv\n"},
      {"evaluate",
       run_evaluate,
       "Score a model: log-loss, accuracy, AUC, precision, recall",
       {to_read, to_score, device, {"Results", {threshold_option(to), json, quiet}}},
       "  lr_gpu evaluate --model loans.model.json --data held_out.csv --json\n"},
      {"generate",
       run_generate,
       "Write seeded synthetic data",
       {generator_options(to),
        {"Output",
         {out_option(to, "Ending in .bin, .npy, .csv or .svm", Option::required),
          out_format_option(to, "bin|npy|csv|libsvm"), threads_option(to), quiet}}},
       "  lr_gpu generate --rows 10000000 --cols 100 --out big.bin\n"
       "  lr_gpu generate --kind clicks --rows 2e6 --out clicks.svm\n" +
           list_kinds()},
      {"convert",
       run_convert,
       "Turn any input into .bin, the fastest to load",
       {input,
        columns,
        {"Output",
         {out_option(to, "The .bin to write", Option::required), threads_option(to),
          memory_limit_option(to), quiet}}},
       "  lr_gpu convert --data loans.csv.gz --label default --out loans.bin\n"},
      {"verify",
       run_verify,
       "Check each back end against the float64 reference",
       {input, columns, model, solver, device, {"Results", {tolerance_option(to), json, quiet}}},
       "  lr_gpu verify --data big.bin\n"
       "  lr_gpu verify --data big.bin --device gpu --kernel cublas\n"},
      {"bench",
       run_bench,
       "Time a step and a whole fit on each back end",
       {input, columns, model, solver, device, {"Results", {json, quiet}}},
       "  lr_gpu bench --data big.bin\n"},
      {"export",
       run_export,
       "Write a model as ONNX, as SQL or for LIBLINEAR",
       {to_read,
        {"Output",
         {out_option(to, "The file to write", Option::required),
          out_format_option(to, "onnx|sql|liblinear"), quiet}}},
       "  lr_gpu export --model loans.model.json --out loans.onnx\n"
       "  lr_gpu export --model loans.model.json --out loans.sql\n"
       "  lr_gpu export --model loans.model.json --format liblinear --out loans.txt\n"}};
}

std::string overview(const std::vector<Command>& all) {
  TextRows rows;
  for (const Command& command : all) rows.push_back({command.name, command.purpose});
  return "Logistic regression on the GPU or the CPU.\n\nCommands:\n" +
         format_table(rows, "l", "  ") +
         "\n'lr_gpu COMMAND --help' shows a command's options, and 'lr_gpu --version' the "
         "release.\n"
         "These are train's.\n";
}

}  // namespace

Arguments parse_arguments(std::span<char* const> words) {
  Arguments arguments;
  if (words.empty()) throw UsageError("nothing to do: try 'lr_gpu --data FILE'");
  const std::string first = words[0];
  if (first == "--version") {
    arguments.help = fmt::format("lr_gpu {}\n", version());
    return arguments;
  }
  const std::vector<Command> all = commands(arguments);
  const bool named = !first.starts_with('-');
  const auto command = named ? std::ranges::find(all, first, &Command::name) : all.begin();
  if (command == all.end()) {
    throw UsageError(
        fmt::format("there is no command '{}'; a file to train on goes after --data", first));
  }
  const CommandLine line = {named ? "lr_gpu " + first : "lr_gpu [train]",
                            named ? command->purpose + ".\n" : overview(all), command->groups,
                            "Examples:\n" + command->examples};
  arguments.help = parse_options(line, words.subspan(named ? 1 : 0)).value_or("");
  arguments.run = command->run;
  arguments.input.threads = arguments.options.resources.threads;
  arguments.input.memory_limit = arguments.options.resources.memory_limit;
  return arguments;
}

}  // namespace lrgpu::cli
