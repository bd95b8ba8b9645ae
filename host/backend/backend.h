// A back end holds rows and returns sums over them. Solvers know nothing else about the data.
//
// Sums are weighted by the rows' weights and not divided by anything, so they add up over batches
// and ranks. With no rows they are zero. The same call gives the same bits every time.
//
// theta holds, for each output, the coefficients and then the intercept. A row's margins are
// z = x.w + b + offset. With two classes the one margin is class 1's and class 0's is zero.
// A row's predicted class has the largest margin: on a tie, class 1 of two, else the first.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/backend/row_math.h"
#include "host/backend/vector_space.h"
#include "host/data/rows.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu {

// The least precision that the products may have. Values stored in float64 always get float64.
using Arithmetic = Element;

constexpr int kNoFold = -1;
constexpr int kMostFolds = 255;

struct Score {
  double loss = 0;
  double errors = 0;  // weight of the rows whose predicted class is wrong
};

// One model's part in a pass. Both pointers may be on the host or in the back end's vectors().
struct Evaluation {
  const double* theta = nullptr;
  double* gradient = nullptr;  // receives the gradient of trained.loss
  int held_out = kNoFold;      // rows of this fold count in `held` alone
  Score trained = {};
  Score held = {};
};

// Where curvature is taken. theta is on the host.
struct Point {
  std::span<const double> theta;
  int held_out = kNoFold;    // rows of this fold are left out
  bool with_offsets = true;  // only gram() can do without
};

// A block of the Hessian. A row's curvature in it is p_k * ((k == l) - p_l); with two classes the
// only block is {0, 0}, and the curvature p * (1 - p).
struct ClassPair {
  int k = 0;
  int l = 0;
};

struct LabelSums {
  std::vector<double> class_weights;
  std::vector<double> fold_weights;  // kMostFolds + 1 of them; empty without folds
  // Rows with a label out of range, a negative weight, or a weight or offset that is not finite.
  // Only device memory can hold such rows, since no source has looked at it.
  double bad_rows = 0;
};

// Sums over the non-zero values x of each column, in float64. A value that is not finite makes its
// column's `squares` not finite, whatever its row's weight.
struct ColumnSums {
  static constexpr std::uint8_t kPositive = 1, kNegative = 2;

  // Of no rows.
  static ColumnSums zeros(const Shape& shape) {
    const std::vector<double> line(shape.columns);
    return {line, line, line, std::vector<std::uint8_t>(shape.classes * shape.columns)};
  }

  std::vector<double> weights;      // of 1
  std::vector<double> deviations;   // of x - centre
  std::vector<double> squares;      // of (x - centre)^2
  std::vector<std::uint8_t> signs;  // classes x columns: those seen in rows of positive weight
};

// Extremes, over the rows of positive weight and the classes that are not the row's own, of the
// own class's margin less the other's. Offsets are left out, and the products are float64.
struct LeadRange {
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();

  void operator+=(const LeadRange& other) {
    least = other.least < least ? other.least : least;
    most = other.most > most ? other.most : most;
  }
};

// Row i is kept, with the weight that sampled_weight() gives, for
//   distance = sum over all columns of (scale[j] * (x[j] - centre[j]))^2   (float32 will do)
//   uniform = row_uniform(seed, first_row + i)
// In a sample, i is still the row's number in the back end that it came from.
struct SampleRule {
  std::vector<double> centre;
  std::vector<double> scale;
  std::vector<double> class_chance;
  std::uint64_t seed = 0;
  std::int64_t first_row = 0;
};

struct DescentPlan {
  std::vector<DescentColumn> columns;
  double rate = 0;
  double total_weight = 0;
  bool intercept = true;  // false: it stays where it is
  Arithmetic arithmetic = Arithmetic::float32;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual Shape shape() const = 0;
  virtual std::string kernel_name() const = 0;  // as in Summary::kernel
  // Where evaluate() likes its vectors. Null: on the host.
  virtual VectorSpace* vectors() { return nullptr; }
  // The most rows that a sample can hold.
  virtual std::int64_t sample_limit() const { return shape().rows; }

  // These two do not read the whole matrix.
  virtual LabelSums label_sums() = 0;
  // Those rows (ascending) with their own weights. Only asked of the whole data.
  virtual std::unique_ptr<Backend> pick(std::span<const std::int64_t> rows) = 0;

  // Each of the others is one pass.
  virtual void evaluate(std::span<Evaluation> models, Arithmetic arithmetic) = 0;
  virtual ColumnSums column_sums(std::span<const double> centre) = 0;
  // For each pair, the sum of curvature * u * u^T with u = (x - centre, 1): a full symmetric
  // matrix of side columns + 1. The centre holds float32 values if the arithmetic is float32.
  virtual std::vector<double> gram(const Point& point, std::span<const ClassPair> pairs,
                                   std::span<const double> centre, Arithmetic arithmetic) = 0;
  // The diagonals of gram()'s blocks {k, k}, laid out like theta, to 1e-4 or, on sparse rows, to
  // 1e-7 of centre^2 times the block's last entry.
  virtual std::vector<double> gram_diagonal(const Point& point, std::span<const double> centre) = 0;
  virtual LeadRange lead_range(std::span<const double> direction) = 0;
  // A back end on some of these rows. It must not outlive this one, nor its next load().
  virtual std::unique_ptr<Backend> sample(const SampleRule& rule) = 0;

  // One step of gradient descent for each entry of `objectives`, which receives the penalised
  // mean loss before that step. theta is on the host. By default, a loop over evaluate().
  virtual void descend(const DescentPlan& plan, std::span<double> theta,
                       std::span<double> objectives);
};

// A back end whose rows all lie in one device's memory.
class ResidentBackend : public Backend {
 public:
  // Replaces the rows, reusing the memory that it has. It uses arrays where they lie if it can, so
  // the source must outlive it. May run while another back end of the same engine computes.
  virtual void load(const RowSource& source, RowRange rows) = 0;
  // Appends to `out`, which has weights, the rows that sample() would keep.
  virtual void append_sample(const SampleRule& rule, RowBuffer& out) = 0;
  // In float64. Needs no labels. A margin that is not finite makes its row's probabilities NaN.
  // `out` is on the host or on this back end's device.
  virtual void predict(std::span<const double> theta, Prediction what, double* out) = 0;

  // For a source that nothing else needs.
  void keep_alive(std::unique_ptr<RowSource> source) { source_ = std::move(source); }

 private:
  std::unique_ptr<RowSource> source_;
};

// One kind of device, ready for use. It must outlive its back ends.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual Device device() const = 0;
  virtual std::unique_ptr<ResidentBackend> make_backend() = 0;
  virtual std::int64_t free_bytes() const = 0;
  // What a back end takes to hold and fit rows of that shape, samples included, if it copies them.
  virtual std::int64_t bytes_for(const Shape& shape) const = 0;
};

}  // namespace lrgpu
