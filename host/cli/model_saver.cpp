#include "host/cli/model_saver.h"

#include <fmt/format.h>

#include <filesystem>

#include "host/cli/fitting.h"
#include "host/cli/output/console.h"
#include "host/cli/paths.h"
#include "host/io/atomic_file.h"
#include "host/model/model_file.h"

namespace lrgpu::cli {
namespace {

namespace fs = std::filesystem;

bool is_there(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool holds(const std::string& path, const std::string& text) {
  std::error_code ignored;
  return fs::file_size(path, ignored) == text.size() && File::open(path).read_to_end() == text;
}

}  // namespace

ModelSaver::ModelSaver(const Arguments& arguments)
    : default_name_(arguments.model.empty()),
      path_(default_name_ ? stem_of(arguments.input.files[0]) + ".model.json" : arguments.model),
      checkpoint_(names_plain_file(path_) ? path_ + ".checkpoint" : ""),
      owns_checkpoint_(!checkpoint_.empty() && same_file(checkpoint_, arguments.initial_model)) {}

void ModelSaver::identify_data(const InputFiles& inputs) {
  const std::string fingerprint = default_name_ ? inputs.fingerprint() : "";
  if (fingerprint.empty()) return;
  fingerprint_line_ = fmt::format("\n  \"data_fingerprint\": \"{}\",", fingerprint);
}

// The fingerprint is the first member, so that a large model need not be parsed to find it.
std::string ModelSaver::text_of(const Model& model) const {
  return model_to_json(model).insert(1, fingerprint_line_);
}

std::string ModelSaver::text_of_best() {
  name_model(*best_, *data_);
  return text_of(*best_);
}

void ModelSaver::remember(Model best, const Dataset& data) {
  const std::scoped_lock lock(mutex_);
  best_ = std::move(best);
  data_ = &data;
}

void ModelSaver::write_checkpoint() {
  const std::scoped_lock lock(mutex_);
  if (!best_ || checkpoint_.empty()) return;
  write_file(checkpoint_, text_of_best());
  owns_checkpoint_ = true;
}

std::string ModelSaver::save_interrupted() {
  const std::scoped_lock lock(mutex_);
  if (!best_ || !saved_as_.empty()) return saved_as_;
  const std::string text = text_of_best();
  if (!checkpoint_.empty()) {
    write_file(checkpoint_, text);
    saved_as_ = checkpoint_;
  }
  if (checkpoint_.empty() || !is_there(path_)) {
    write_file(path_, text);
    saved_as_ = path_;
  }
  return saved_as_;
}

std::string ModelSaver::save(const Model& model) {
  const std::string text = text_of(model);
  const std::scoped_lock lock(mutex_);
  AtomicFile file(path_);
  file.write(text);
  std::string kept = default_name_ ? keep_model_of_other_data(text) : "";
  file.commit();
  saved_as_ = path_;
  std::error_code ignored;
  if (owns_checkpoint_) fs::remove(checkpoint_, ignored);
  return kept;
}

// A file with no fingerprint may be of any data, so it is kept too.
std::string ModelSaver::keep_model_of_other_data(const std::string& replacement) const {
  if (!names_plain_file(path_) || !is_there(path_)) return "";
  const std::string earlier = File::open(path_).read_to_end();
  const bool same_data = !fingerprint_line_.empty() && earlier.starts_with('{' + fingerprint_line_);
  if (same_data || earlier == replacement) return "";
  for (int number = 1;; ++number) {
    std::string name = fs::path(path_).replace_extension(fmt::format("{}.json", number)).string();
    if (holds(name, earlier)) return name;
    if (is_there(name)) continue;
    AtomicFile copy(name);
    std::error_code ignored;
    fs::permissions(fmt::format("/proc/self/fd/{}", copy.file().descriptor()),
                    fs::status(path_).permissions(), ignored);
    copy.write(earlier);
    copy.commit();
    return name;
  }
}

Model load_model_to_apply(const std::string& path) {
  Model model = load_model(path);
  const Status status = model.status;
  if (status == Status::interrupted || status == Status::iteration_limit ||
      status == Status::diverged) {
    print_note(fmt::format("lr_gpu: warning: {} is unfinished: its fit ended with status {}", path,
                           to_string(status)));
  }
  return model;
}

}  // namespace lrgpu::cli
