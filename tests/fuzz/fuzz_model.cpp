// The model file, and reading data with whatever model it holds.
#include "host/model/model_file.h"
#include "tests/fuzz/harness.h"

namespace lrgpu::fuzz {
namespace {

// A table with the columns that the model asks for.
std::string table_for(const Model& model) {
  std::string header, row;
  for (const Column& column : model.schema.columns) {
    header += column.name + ",";
    row += (column.levels.empty() ? "1" : column.levels.back()) + ",";
  }
  return header + "\n" + row + "\n" + row + "\n";
}

}  // namespace

void check(std::string_view bytes) {
  const Model model = model_from_json(bytes);
  const std::string saved = model_to_json(model);
  require(model_to_json(model_from_json(saved)) == saved, "a model survives saving");
  for (const std::string& data :
       {table_for(model), std::string("1 1:2 3:4\n0 2:1\n"), std::string("1,,0\n2,3,1\n")}) {
    for (const Labels labels : {Labels::ignore, Labels::require}) {
      try {
        replay({.files = {file_with(data)}, .threads = 1}, model, labels);
      } catch (const Error&) {
        break;
      }
    }
  }
}

}  // namespace lrgpu::fuzz
