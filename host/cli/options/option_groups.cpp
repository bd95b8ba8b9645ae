#include "host/cli/options/option_groups.h"

#include <fmt/format.h>

#include <climits>

#include "host/backend/backend.h"
#include "host/cli/options/option_values.h"
#include "host/table/terms.h"

namespace lrgpu::cli {
namespace {

using Take = std::function<void(const std::string&)>;
using Text = const std::string&;

template <class Target, class Value>
Take set(Target& target, Value value) {
  return [&target, value](Text) { target = value; };
}

// An unset shell variable gives an empty value, which must not pass for an absent option.
std::string not_empty(Text text) {
  if (text.empty()) throw UsageError("the value is empty");
  return text;
}

Take text(std::string& target) {
  return [&target](Text value) { target = not_empty(value); };
}

Take each(std::vector<std::string>& target) {
  return [&target](Text value) { target.push_back(not_empty(value)); };
}

Take list(std::vector<std::string>& target) {
  return [&target](Text value) {
    for (std::string& item : parse_list(value)) target.push_back(std::move(item));
  };
}

template <class Target>
Take number(Target& target, double most = std::numeric_limits<double>::max()) {
  return [&target, most](Text value) { target = parse_real(value, 0, most); };
}

template <class Target>
Take integer(Target& target, std::int64_t least, std::int64_t most = INT_MAX) {
  return [&target, least, most](Text value) { target = parse_integer(value, least, most); };
}

template <class Enum>
Option choice(const char* name, const std::vector<std::pair<std::string, Enum>>& choices,
              const char* help, Enum& target) {
  std::string words;
  for (const auto& [word, value] : choices) words += (words.empty() ? "" : "|") + word;
  return {name, words, help, [&target, choices, words](Text value) {
            target = choices[parse_choice(value, words)].second;
          }};
}

}  // namespace

OptionGroup input_options(Arguments& to) {
  Input& input = to.input;
  const Option format =
      choice<Format>("--format",
                     {{"auto", Format::automatic},
                      {"delimited", Format::delimited},
                      {"csv", Format::delimited},
                      {"tsv", Format::delimited},
                      {"libsvm", Format::libsvm},
                      {"npy", Format::npy},
                      {"bin", Format::bin},
                      {"parquet", Format::parquet},
                      {"feather", Format::feather}},
                     "Default: told from the content, like the next three", input.format);
  return {"Input",
          {{"--data", "FILE...",
            "Delimited text, Parquet, Feather, LIBSVM, .npy or .bin, compressed\nor not; - is "
            "standard input; several files are shards of one table",
            each(input.files), Option::several_required},
           {"--labels", "FILE...", "Labels from a second file, as y.npy for X.npy",
            each(input.label_files), Option::several},
           format,
           {"--delimiter", "CHAR", "A character, or comma, tab, semicolon, space or pipe",
            [&input](Text value) { input.delimiter = parse_delimiter(value); }},
           {"--decimal", ".|,", "The decimal mark",
            [&input](Text value) { input.decimal = ".,"[parse_choice(value, ".|,")]; }},
           {"--header", "", "The first row holds the columns' names", set(input.header, true)},
           {"--no-header", "", "It holds data; the columns are then c1, c2, ...",
            set(input.header, false)},
           {"--encoding", "NAME", "Of the text, such as latin1 or utf-16 [utf-8]",
            text(input.encoding)}}};
}

OptionGroup column_options(Arguments& to) {
  FeatureOptions& features = to.features;
  const auto reference = [&features](Text value) {
    const std::size_t equals = value.find('=');
    if (equals == std::string::npos) throw UsageError(fmt::format("'{}' is not COL=LEVEL", value));
    features.reference.emplace_back(value.substr(0, equals), value.substr(equals + 1));
  };
  const auto na = [&features](Text value) {
    list(features.na ? *features.na : features.na.emplace())(value);
  };
  const auto interact = [&features](Text value) {
    for (Text item : parse_list(not_empty(value))) {
      const std::vector<std::string> names = parse_list(item, ':');
      if (names.size() != 2) throw UsageError(fmt::format("'{}' is not A:B", item));
      features.interact.emplace_back(names[0], names[1]);
    }
  };
  return {
      "Columns",
      {{"--label", "COL", "The column to predict [the last]", text(features.label)},
       {"--positive", "LABEL,...",
        "The positive class [the second in sorted order]; of more\nthan two, these against the "
        "rest",
        [&features](Text value) { features.positive = parse_list(not_empty(value)); }},
       {"--columns", "COL,...", "Only these are features",
        [&features](Text value) { list(features.columns)(not_empty(value)); }, Option::repeated},
       {"--drop", "COL,...", "Columns to leave out", list(features.drop), Option::repeated},
       {"--categorical", "COL,...", "Columns whose numbers stand for levels",
        list(features.categorical), Option::repeated},
       {"--reference", "COL=LEVEL", "A text column's baseline level [the first]", reference,
        Option::repeated},
       {"--weight", "COL", "Row weights, as counts", text(features.weight)},
       {"--offset", "COL,...", "Added to the score; for softmax, one column a class",
        list(features.offset), Option::repeated},
       {"--na", "WORD,...", "What stands for no value, in place of NA, ? and the like", na,
        Option::repeated},
       date_format_option(features.date_format,
                          "Such as %d/%m/%Y; also COL=FORMAT [told from the dates]"),
       choice<Missing>(
           "--missing",
           {{"mean", Missing::mean}, {"drop", Missing::drop}, {"error", Missing::error}},
           "Fill in a missing value, skip its row, or stop [mean]", features.missing),
       {"--poly", "D", "Add every product of the numbers up to degree D",
        integer(features.poly, 1, kMaxDegree)},
       {"--sqrt", "COL,...", "Add these columns' square roots", list(features.sqrt),
        Option::repeated},
       {"--spline", "COL,...", "Fit these as natural cubic splines", list(features.spline),
        Option::repeated},
       {"--spline-knots", "K", "Knots of each, at quantiles [5]",
        integer(features.spline_knots, 3, kMaxKnots)},
       {"--interact", "A:B,...", "Add the products of two columns, numbers or levels", interact,
        Option::repeated}}};
}

OptionGroup model_options(Arguments& to) {
  Options& options = to.options;
  const auto class_weight = [&to](Text value) {
    to.options.balance_classes = value == "balanced";
    to.features.class_weight.clear();
    if (!to.options.balance_classes)
      to.features.class_weight = parse_class_weights(not_empty(value));
  };
  return {
      "Model (objective: mean log-loss + l2/2 |w|^2 + l1 |w|_1)",
      {{"--l2", "L", "With no penalty option, the fit is maximum likelihood", number(options.l2)},
       {"--l1", "L", "Sets coefficients to exactly zero", number(options.l1)},
       {"--C", "C", "As in scikit-learn: l2 + l1 = 1 / (C * total weight)", number(options.c)},
       {"--l1-ratio", "R", "The share of l1, with --C or --cv [0]", number(options.l1_ratio, 1)},
       {"--no-intercept", "", "Fit no intercept", set(options.intercept, false)},
       {"--standardize", "", "The penalty and gd act on standardised columns",
        set(options.standardize, true)},
       {"--class-weight", "balanced|LABEL=W,...",
        "Multiplies the row weights; a class left out has 1", class_weight}}};
}

OptionGroup solver_options(Arguments& to) {
  Options& options = to.options;
  const auto initial = [&to](Text value) {
    to.options.start_at_ones = value == "ones";
    if (value != "ones" && value != "zeros") to.initial_model = not_empty(value);
  };
  return {
      "Solver",
      {choice<Solver>("--solver", {{"auto", Solver::automatic}, {"gd", Solver::gd}},
                      "Run to the optimum, or plain gradient descent [auto]", options.solver),
       {"--iters", "N", "At most N iterations [10000]; for gd, N steps [1000]",
        integer(options.iterations, 0)},
       {"--tol", "T", "Relative distance to the optimal objective [1e-8]",
        number(options.tolerance)},
       {"--lr", "A", "gd's rate on the mean gradient [a safe one]", number(options.learning_rate)},
       {"--init", "zeros|ones|MODEL", "The starting point; a model is matched by name", initial},
       choice<Precision>("--precision",
                         {{"auto", Precision::automatic},
                          {"single", Precision::float32},
                          {"double", Precision::float64}},
                         "Of storage and products [as each step needs]", options.precision),
       {"--seed", "S", "Of the folds and the solver's sample [0]",
        integer(options.seed, 0, INT64_MAX)}}};
}

OptionGroup device_options(Arguments& to) {
  Resources& resources = to.options.resources;
  return {"Device",
          {choice<Device>("--device",
                          {{"auto", Device::automatic},
                           {"gpu", Device::gpu},
                           {"cpu", Device::cpu},
                           {"reference", Device::reference}},
                          "auto takes a GPU where the job repays its start-up", resources.device),
           choice<Kernel>("--kernel",
                          {{"auto", Kernel::automatic},
                           {"single-pass", Kernel::single_pass},
                           {"cublas", Kernel::cublas}},
                          "The GPU's dense pipeline", resources.kernel),
           {"--gpu", "N", "The GPU's number [0, or by local rank]", integer(resources.gpu, 0)},
           threads_option(to),
           memory_limit_option(to)}};
}

OptionGroup inference_options(Arguments& to) {
  Options& options = to.options;
  const auto with_summary = [&options](Option option) {
    option.take = [&options, take = option.take](Text value) {
      take(value);
      options.inference = true;
    };
    return option;
  };
  return {"Inference",
          {{"--summary", "", "Standard errors, tests, odds ratios, deviance and AIC",
            set(options.inference, true)},
           with_summary(choice<std::optional<Errors>>(
               "--errors", {{"classical", Errors::classical}, {"robust", Errors::robust}},
               "Their kind [classical, unless the weights are not counts]", options.errors)),
           with_summary({"--cluster", "COL", "Errors robust to correlation within its values",
                         text(to.features.cluster)}),
           with_summary({"--marginal-effects", "",
                         "Average marginal effects, also where they are costly",
                         set(options.marginal_effects, true)}),
           {"--firth", "", "Firth's bias-reduced fit, finite also under separation",
            set(options.firth, true)},
           {"--trials", "COL", "The label counts successes out of this many",
            text(to.features.trials)}}};
}

OptionGroup training_outputs(Arguments& to) {
  const auto path = [&to]() -> CrossValidation& {
    auto& validation = to.options.cross_validation;
    return validation ? *validation : validation.emplace();
  };
  const auto folds = [path, &to](Text value) {
    to.cv_on_valid = value == "valid";
    path().folds = to.cv_on_valid ? 1 : parse_integer(value, 2, kMostFolds);
  };
  const auto c_values = [path](Text value) {
    for (Text item : parse_list(not_empty(value))) path().c_values.push_back(parse_real(item));
  };
  return {"Results",
          {{"--model", "FILE", "Where to save it [<data's stem>.model.json]", text(to.model)},
           {"--cv", "K|valid",
            "Choose C by held-out log-loss: over K stratified folds, or on --valid", folds},
           {"--cv-count", "N", "How many values of C to try [20]",
            [path](Text value) { path().count = parse_integer(value, 1, 10'000); }},
           {"--cv-values", "C,...", "Or which ones", c_values},
           {"--cv-groups", "COL", "Rows that share its value stay in one fold",
            text(to.features.cv_groups)},
           {"--valid", "FILE...", "Score the model on held-out data", each(to.valid_files),
            Option::several},
           {"--valid-labels", "FILE...", "Its labels, as for --labels", each(to.valid_label_files),
            Option::several},
           {"--report", "FILE.html", "Write one self-contained page of plots", text(to.report)},
           {"--checkpoint-every", "SECONDS", "Between saves to <model>.checkpoint [60]",
            number(to.checkpoint_seconds)},
           json_option(to),
           quiet_option(to)}};
}

OptionGroup generator_options(Arguments& to) {
  SyntheticSpec& spec = to.synthetic;
  return {
      "Data",
      {{"--rows", "M", "Such as 10000000 or 1e7", integer(spec.rows, 1, INT64_MAX),
        Option::required},
       {"--cols", "N", "Columns besides the label [the kind's own]", integer(spec.columns, 1)},
       {"--kind", "KIND", "One of those below [table-raw]", text(spec.kind)},
       {"--classes", "K", "Number of classes [2]", integer(spec.classes, 2, 1 << 16)},
       {"--seed", "S", "The same seed gives the same rows [0]", integer(spec.seed, 0, INT64_MAX)}}};
}

Option model_to_read(Arguments& to) {
  return {"--model", "FILE", "A model that train saved", text(to.model), Option::required};
}

Option out_option(Arguments& to, const char* help, Option::Count count) {
  return {"--out", "FILE", help, text(to.out), count};
}

Option out_format_option(Arguments& to, const char* choices) {
  return {"--format", choices, "Default: by the ending of --out", [&to, choices](Text value) {
            parse_choice(value, choices);
            to.out_format = value;
          }};
}

Option threshold_option(Arguments& to) {
  return {"--threshold", "P", "The least probability that is positive [0.5]",
          number(to.threshold, 1)};
}

Option keep_option(Arguments& to) {
  return {"--keep", "COL,...", "Columns to copy in front of the predictions", list(to.replay.keep),
          Option::repeated};
}

Option margins_option(Arguments& to) {
  return {"--margins", "", "Log-odds in place of probabilities",
          set(to.prediction, Prediction::margins)};
}

Option date_format_option(std::vector<std::string>& to, const char* help) {
  return {"--date-format", "FORMAT", help, each(to), Option::repeated};
}

Option tolerance_option(Arguments& to) {
  return {"--tolerance", "T", "The largest relative difference that passes [1e-5]",
          number(to.verify_tolerance)};
}

Option threads_option(Arguments& to) {
  return {"--threads", "N", "It never changes the result [every core]",
          integer(to.options.resources.threads, 0, 1024)};
}

Option memory_limit_option(Arguments& to) {
  return {"--memory-limit", "SIZE", "Such as 8G; more data is streamed [what is free]",
          [&to](Text value) { to.options.resources.memory_limit = parse_size(value); }};
}

Option json_option(Arguments& to) {
  return {"--json", "", "Print the result as one JSON object", set(to.json, true)};
}

Option quiet_option(Arguments& to) {
  return {"--quiet,-q", "", "Print no progress, notes or summary", set(to.quiet, true)};
}

}  // namespace lrgpu::cli
