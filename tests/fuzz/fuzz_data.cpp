// One data format, from the bytes to the features and back through a model.
#include "host/io/bin/bin_layout.h"
#include "host/model/model_file.h"
#include "host/table/block.h"
#include "tests/fuzz/harness.h"

#ifndef LRGPU_FUZZED_FORMAT
#define LRGPU_FUZZED_FORMAT delimited
#endif

namespace lrgpu::fuzz {
namespace {

constexpr Format kFormat = Format::LRGPU_FUZZED_FORMAT;

// The length, or for a .bin a byte of the header's padding, picks the options. So every input is a
// plain file of its format.
FeatureOptions options_for(std::string_view bytes) {
  constexpr std::size_t kPadding = 75;
  const std::size_t choice =
      kFormat == Format::bin && bytes.size() > kPadding ? bytes[kPadding] & 0xff : bytes.size();
  const char* first = kFormat == Format::libsvm ? "1" : "c1";
  switch (choice % 12) {
    case 0:
      return {.poly = 2};
    case 1:
      return {.drop = {first}};
    case 2:
      return {.categorical = {first}};
    case 3:
      return {.weight = first, .missing = Missing::drop};
    case 4:
      return {.label = first};
    case 5:
      return {.offset = {first}};
    case 6:
      return {.sqrt = {first}, .positive = {"0"}};
    default:
      return {};
  }
}

// A small sparse .bin may rightly have millions of columns. Naming them takes memory that the
// reader checks for, but more than libFuzzer allows.
bool is_very_wide(std::string_view bytes) {
  bin::Header header;
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  return (header.flags & bin::kSparse) != 0 && header.columns > 5000 && header.columns <= INT32_MAX;
}

}  // namespace

void check(std::string_view bytes) {
  if (kFormat == Format::bin && is_very_wide(bytes)) return;
  // Text is told from its content half of the time.
  const bool told = kFormat == Format::delimited && bytes.size() / 12 % 2 == 0;
  const Input input{
      .files = {file_with(bytes)}, .format = told ? Format::automatic : kFormat, .threads = 1};
  const Dataset dataset = open_dataset(input, options_for(bytes));
  const Shape shape = dataset.rows->shape();
  require(shape.columns == std::ssize(dataset.features), "each column has a name");
  require(shape.classes == std::ssize(dataset.classes), "each class has a name");
  Block block;
  block.assign(*dataset.rows, {0, shape.rows});
  for (const std::int32_t label : block.labels) {
    require(label >= 0 && label < shape.classes, "a label is a class");
  }
  dataset.locate(shape.rows - 1);
  // Large models only slow the search down.
  if (shape.columns * shape.classes > 5000) return;

  Model model;
  try {
    model = model_from_json(model_to_json(model_of(dataset)));
  } catch (const Error& error) {
    require(kFormat == Format::bin, error.what());
    return;
  }
  require(model.schema == dataset.schema, "a schema survives its model file");
  replay(input, model, Labels::require);
  replay(input, model, Labels::ignore);
  model.schema = {};
  replay(input, model, Labels::ignore);
}

}  // namespace lrgpu::fuzz
