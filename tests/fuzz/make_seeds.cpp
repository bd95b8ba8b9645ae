// Writes good files of each format into FOLDER/<format>/, for the fuzzers to start from.
#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "host/io/npy/npy_file.h"
#include "tests/fuzz/harness.h"

namespace lrgpu::fuzz {
namespace {

constexpr std::array kTables = {
    "1,2,0\n3,4.5,1\n5,6,0\n7,8,1\n",
    "\xef\xbb\xbf# "
    "note\r\nTitle,,\r\nx,\"col,our\",y\r\n1,red,no\r\nNA,\"b\"\"\nc\",yes\r\n2,,no\r\n",
    "sep=;\n;a;b;y\n0;1,5;TRUE;1\n1;-2e3;false;2\n2;?;True;3\n;;;\n",
    "# w x y\n 1  2.5\t+1\n 2  3.5 -1\n",
    "\"a\" \"y\"\n\"1\" 4 \"u\"\n\"2\" 5 \"v\"\n",
    "w\tx\ty\n1\t2\t0\n2\t3\t1\n0.5\t\t1\n",
};
constexpr std::array kLibsvm = {
    "+1 1:0.5 3:2 # note\r\n-1 qid:7 2:1e-3\n\n+1\n",
    "0 0:1 9:2 4:3\n1 1:1 2000000000:1\n2 1:4\n",
};

void write_seeds(const std::filesystem::path& folder) {
  int count = 0;
  const auto path_for = [&](const char* format) {
    std::filesystem::create_directories(folder / format);
    return folder / format / ("seed" + std::to_string(count++));
  };
  const auto add = [&](const char* format, const char* text, const FeatureOptions& options) {
    std::ofstream(path_for(format)) << text;
    const Dataset dataset = open_dataset({{file_with(text)}}, options);
    save_dataset(dataset, path_for("bin"));
    save_model(model_of(dataset), path_for("model"));
    const Shape shape = dataset.rows->shape();
    if (!shape.sparse && !shape.has_weights && !shape.has_offsets)
      write_npy(path_for("npy"), *dataset.rows);
  };
  for (const char* text : kTables) add("delimited", text, {});
  for (const char* text : kLibsvm) add("libsvm", text, {});
  add("delimited", kTables[0], {.offset = {"c1"}, .sqrt = {"c2"}, .poly = 2});
  add("delimited", kTables[5], {.weight = "w"});
}

}  // namespace
}  // namespace lrgpu::fuzz

int main(int count, char** arguments) {
  try {
    lrgpu::fuzz::write_seeds(count > 1 ? arguments[1] : ".");
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
