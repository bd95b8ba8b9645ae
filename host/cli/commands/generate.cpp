#include <fmt/format.h>

#include <mutex>

#include "host/cli/output/console.h"
#include "host/cli/output/text_output.h"
#include "host/cli/paths.h"
#include "host/io/bin/bin_file.h"
#include "host/io/npy/npy_file.h"
#include "host/table/terms.h"

namespace lrgpu::cli {
namespace {

// Draws a progress bar while the source is read once through.
class MeteredSource : public RowSource {
 public:
  MeteredSource(const RowSource& source, bool shown) : source_(source), bar_(shown) {}

  Shape shape() const override { return source_.shape(); }
  std::int64_t entries_before(std::int64_t row) const override {
    return source_.entries_before(row);
  }

  void read(RowRange rows, const RowArrays& into) const override {
    source_.read(rows, into);
    const std::scoped_lock lock(mutex_);
    done_ += rows.count;
    bar_.update(static_cast<double>(done_) / shape().rows, counted(done_, "row"));
  }

 private:
  const RowSource& source_;
  mutable std::mutex mutex_;
  mutable ProgressBar bar_;
  mutable std::int64_t done_ = 0;
};

std::string format_for(const Arguments& arguments) {
  if (!arguments.out_format.empty()) return arguments.out_format;
  std::string ending = ending_of(arguments.out);
  if (ending == "bin" || ending == "npy" || ending == "csv") return ending;
  if (ending == "svm" || ending == "libsvm" || ending == "svmlight") return "libsvm";
  if (ending == "txt" || arguments.out == "-") return "csv";
  throw UsageError(
      fmt::format("{}: end the name in .bin, .npy, .csv or .svm, or give --format", arguments.out));
}

template <class T>
void append_csv(const DataView& rows, std::string& text) {
  const T* value = static_cast<const T*>(rows.x.values);
  for (std::int64_t i = 0; i < rows.x.rows; ++i) {
    for (std::int64_t j = 0; j < rows.x.columns; ++j) {
      append_number(text, *value++);
      text += ',';
    }
    append_number(text, std::int64_t{rows.labels[i]});
    text += '\n';
  }
}

template <class T>
void append_libsvm(const DataView& rows, std::string& text) {
  const MatrixView& x = rows.x;
  const T* values = static_cast<const T*>(x.values);
  const auto start = [&](std::int64_t i) { return x.sparse() ? x.row_starts[i] : i * x.columns; };
  for (std::int64_t i = 0; i < x.rows; ++i) {
    append_number(text, std::int64_t{rows.labels[i]});
    for (std::int64_t entry = start(i); entry < start(i + 1); ++entry) {
      if (values[entry] == 0) continue;
      text += ' ';
      append_number(text, (x.sparse() ? x.column_indices[entry] : entry - start(i)) + 1);
      text += ':';
      append_number(text, values[entry]);
    }
    text += '\n';
  }
}

void write_text(const std::string& path, const RowSource& source, bool csv, int threads) {
  const Shape shape = source.shape();
  AtomicFile file(path);
  if (csv) {
    std::string header;
    for (std::int64_t j = 0; j < shape.columns; ++j) header += position_name(j) + ',';
    file.write(header + "label\n");
  }
  ParallelWriter(file, threads)
      .write(shape.rows, shape.entries / shape.rows + 1, [&](RowRange rows, std::string& text) {
        RowBuffer piece;
        piece.assign(source, rows, 1);
        with_element(shape.element, [&]<class T>(T) {
          (csv ? append_csv<T> : append_libsvm<T>)(piece.in_memory(), text);
        });
      });
  file.commit();
}

}  // namespace

int run_generate(const Arguments& arguments) {
  const Stopwatch clock;
  const std::string format = format_for(arguments);
  const auto rows = make_synthetic(arguments.synthetic);
  const Shape shape = rows->shape();
  if (shape.sparse && (format == "csv" || format == "npy")) {
    throw UsageError(
        fmt::format("'{}' is sparse: write it as .bin or .svm", arguments.synthetic.kind));
  }
  const MeteredSource source(*rows, !arguments.quiet && arguments.out != "-");
  const int threads = arguments.options.resources.threads;
  if (format == "bin") {
    write_bin(arguments.out, source, {}, threads);
  } else if (format == "npy") {
    write_npy(arguments.out, source, threads);
  } else {
    write_text(arguments.out, source, format == "csv", threads);
  }
  if (!arguments.quiet) print_written(shape, arguments.out, clock.seconds());
  return kSuccess;
}

}  // namespace lrgpu::cli
