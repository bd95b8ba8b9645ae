// Where a fit's work goes: the model file and its checkpoint.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "host/cli/input_files.h"
#include "host/cli/options/arguments.h"

namespace lrgpu::cli {

// It is thread-safe, since after an interrupt a watchdog may save while the fit still runs.
class ModelSaver {
 public:
  explicit ModelSaver(const Arguments& arguments);

  const std::string& path() const { return path_; }
  // Empty where the model goes to a pipe or a device.
  const std::string& checkpoint() const { return checkpoint_; }

  // Marks a model that takes the default name with the data that it is of.
  void identify_data(const InputFiles& inputs);

  // The point for the next two calls to save. `data` names it, and must last until then.
  void remember(Model best, const Dataset& data);
  // Throws Error if it cannot be written.
  void write_checkpoint();
  // Writes the checkpoint, and the model too if no file is there. Returns the file to go on from:
  // none if there was no point to save. Later calls only return it again.
  std::string save_interrupted();

  // Saves the finished model, and deletes a checkpoint that this run wrote or started from. If the
  // default name held a model of other data, returns the name under which that is kept.
  std::string save(const Model& model);

 private:
  std::string text_of(const Model& model) const;
  std::string text_of_best();
  std::string keep_model_of_other_data(const std::string& replacement) const;

  const bool default_name_;
  const std::string path_, checkpoint_;
  std::string fingerprint_line_;

  std::mutex mutex_;
  std::optional<Model> best_;
  const Dataset* data_ = nullptr;
  bool owns_checkpoint_;
  std::string saved_as_;
};

// As load_model(), with a warning if the model's fit was stopped short or diverged.
Model load_model_to_apply(const std::string& path);

}  // namespace lrgpu::cli
