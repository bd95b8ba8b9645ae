// Dense synthetic rows. They are made in tiles that hold a column's values side by side, so that
// every step is a vector operation and no row depends on its neighbours.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "host/support/memory.h"
#include "host/synthetic/kinds.h"

namespace lrgpu::synthetic {
namespace {

constexpr int kLanes = 16;
using Lanes = std::array<float, kLanes>;

struct Tile {
  std::vector<Lanes> columns;
  std::array<Random, kLanes> randoms;
};

// Gives independent normal columns a spectrum: the k-th principal component gets variance k^-decay.
// Stages of plane rotations between random pairs mix as a dense rotation does, at d log d a row.
class Mixer {
 public:
  Mixer() = default;
  Mixer(std::int64_t columns, double decay, Random& random) {
    for (std::int64_t j = 0; j < columns; ++j) spectrum_.push_back(std::pow(j + 1, -decay / 2));
    std::vector<std::int32_t> order(columns);
    std::iota(order.begin(), order.end(), 0);
    for (int stage = std::bit_width<std::uint64_t>(columns) + 3; stage > 0; --stage) {
      for (std::int64_t j = columns; j > 1; --j) std::swap(order[j - 1], order[random.bits() % j]);
      for (std::int64_t j = 0; j + 1 < columns; j += 2) {
        const auto angle = static_cast<float>(std::numbers::pi * random.uniform(1.0 / 6, 1.0 / 3));
        rotations_.push_back({order[j], order[j + 1], std::cos(angle), std::sin(angle)});
      }
    }
  }

  void apply(std::vector<Lanes>& columns) const {
    for (std::size_t j = 0; j < spectrum_.size(); ++j) {
      const float factor = spectrum_[j];
      for (float& value : columns[j]) value *= factor;
    }
    for (const Rotation& rotation : rotations_) {
      const float cosine = rotation.cosine, sine = rotation.sine;
      float* a = columns[rotation.first].data();
      float* b = columns[rotation.second].data();
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        const float x = a[lane], y = b[lane];
        a[lane] = cosine * x - sine * y;
        b[lane] = sine * x + cosine * y;
      }
    }
  }

 private:
  struct Rotation {
    std::int32_t first, second;
    float cosine, sine;
  };
  std::vector<float> spectrum_;
  std::vector<Rotation> rotations_;
};

struct Affine {
  float scale = 1, shift = 0;

  void apply(Lanes& values) const {
    const Affine copy = *this;  // or each store might change it, and the loop would stay scalar
    for (float& value : values) value = value * copy.scale + copy.shift;
  }
};

// Columns are drawn, then labelled by a linear model on them, then put in their final units.
class Dense : public RowSource {
 public:
  Dense(Kind kind, const Shape& shape, std::uint64_t seed)
      : kind_(kind), shape_(shape), seed_(seed), normals_(shape.columns) {
    require_host_bytes(shape.columns * (512.0 + 4.0 * shape.outputs()),
                       "generating so many columns");
    shape_.entries = shape.rows * shape.columns;
    if (kind == Kind::near_twins) shape_.element = Element::float64;
    units_.resize(shape.columns);
    truth_.resize(shape.outputs() * shape.columns);
    links_.resize(shape.outputs());
    Random random(seed, -1);
    for (float& coefficient : truth_) coefficient = random.normal();
    if (kind >= Kind::rare_labels) {
      plan_hard();
    } else {
      plan_columns(random);
      calibrate(random);
    }
  }

  Shape shape() const override { return shape_; }

  void read(RowRange rows, const RowArrays& into) const override {
    if (into.values == nullptr && into.labels == nullptr) return;
    Tile tile{std::vector<Lanes>(shape_.columns)};
    for (std::int64_t done = 0; done < rows.count; done += kLanes) {
      const int count = std::min<std::int64_t>(kLanes, rows.count - done);
      draw(rows.first + done, tile);
      if (into.labels != nullptr) label(tile, {into.labels + done, into.labels + done + count});
      if (into.values == nullptr) continue;
      with_element(shape_.element, [&]<class T>(T) {
        store(tile, count, static_cast<T*>(into.values) + done * shape_.columns);
      });
    }
  }

 private:
  bool is_table() const { return kind_ == Kind::table_raw || kind_ == Kind::table_scaled; }
  float& truth(int output, std::int64_t column) { return truth_[output * shape_.columns + column]; }

  // Problems on which a careless sample or a float32 Hessian is slow or stops early.
  void plan_hard() {
    const std::int64_t columns = shape_.columns;
    if (kind_ == Kind::rare_columns || kind_ == Kind::periodic_rows) {
      normals_ -= std::min<std::int64_t>(16, columns / 2);
    }
    const std::int64_t plain = kind_ == Kind::near_twins ? columns - 2 : normals_;
    for (int k = 0; k < shape_.outputs(); ++k) {
      for (std::int64_t j = 0; j < plain; ++j) truth(k, j) *= 0.4 * std::sqrt(20.0 / plain);
      if (kind_ == Kind::near_twins) {
        truth(k, columns - 2) = 0;
        truth(k, columns - 1) = 0.5 * (k + 1);
      }
      if (kind_ == Kind::nearly_separable) links_[k].scale = 300;
      if (kind_ == Kind::rare_labels && (k > 0 || shape_.classes == 2)) links_[k].shift = -10.5;
    }
    if (kind_ != Kind::rare_columns) return;
    for (std::int64_t j = normals_; j < columns; ++j) units_[j].scale = 1000;
  }

  void plan_columns(Random& random) {
    if (kind_ == Kind::independent) return;
    for (const int percent : {5, 15, 40}) {
      const std::int64_t levels = shape_.columns * percent / 100;
      if (!is_table() || levels < 2) continue;
      std::vector<double>& edges = level_edges_.emplace_back();
      double total = 0;
      for (std::int64_t level = 1; level <= levels; ++level) {
        edges.push_back(total += std::pow(level, -1.5));
      }
      for (double& edge : edges) edge /= total;
      normals_ -= levels;
    }
    mixer_ = Mixer(normals_, is_table() ? 2 : kind_ == Kind::narrow ? 1.5 : 1, random);
    if (kind_ != Kind::embeddings && kind_ != Kind::wide) return;
    for (std::int64_t j = 0; j < normals_; ++j) centres_.push_back(0.05F * random.normal());
  }

  // Sets the units and the strength of the signal from the first rows.
  void calibrate(Random& random) {
    std::vector<Moments> columns(normals_), margins(shape_.outputs());
    for_pilot_tiles([&](const Tile& tile) {
      for (std::int64_t j = 0; j < normals_; ++j) {
        for (const float value : tile.columns[j]) columns[j].add(value);
      }
    });
    for (std::int64_t j = 0; j < normals_; ++j) {
      const float inverse = 1 / columns[j].deviation();
      for (int k = 0; k < shape_.outputs(); ++k) truth(k, j) *= inverse;
      if (kind_ == Kind::narrow) units_[j] = {inverse, static_cast<float>(random.uniform())};
      if (!is_table()) continue;
      const float centre = random.uniform(0, 4), unit = std::pow(10, random.uniform(-1, 3));
      units_[j] =
          kind_ == Kind::table_raw ? Affine{inverse * unit, centre * unit} : Affine{inverse};
    }
    if (kind_ == Kind::table_scaled) standardise_levels();

    for_pilot_tiles([&](const Tile& tile) {
      for (int k = 0; k < shape_.outputs(); ++k) {
        for (const float value : margin(tile, k)) margins[k].add(value);
      }
    });
    for (int k = 0; k < shape_.outputs(); ++k) {
      const float scale = 2.5 / margins[k].deviation();
      links_[k] = {scale, static_cast<float>(-1 - scale * margins[k].mean())};
    }
  }

  // From their chances, since the first rows may lack a rare level.
  void standardise_levels() {
    std::int64_t j = normals_;
    for (const std::vector<double>& edges : level_edges_) {
      for (std::size_t level = 0; level < edges.size(); ++level) {
        const float chance = edges[level] - (level > 0 ? edges[level - 1] : 0);
        const float inverse = 1 / std::sqrt(chance * (1 - chance));
        units_[j++] = {inverse, -chance * inverse};
      }
    }
  }

  template <class Visit>
  void for_pilot_tiles(const Visit& visit) const {
    Tile tile{std::vector<Lanes>(shape_.columns)};
    const std::int64_t rows = std::clamp<std::int64_t>((1 << 22) / shape_.columns, 256, 8192);
    for (std::int64_t first = 0; first < rows; first += kLanes) {
      draw(first, tile);
      visit(tile);
    }
  }

  void draw(std::int64_t first, Tile& tile) const {
    std::fill(tile.columns.begin() + normals_, tile.columns.end(), Lanes{});
    const std::int64_t flags = shape_.columns - normals_;
    for (int lane = 0; lane < kLanes; ++lane) {
      Random& random = tile.randoms[lane] = Random(seed_, first + lane);
      random.fill_normal(&tile.columns[0][lane], normals_, kLanes);
      std::int64_t j = normals_;
      for (const std::vector<double>& edges : level_edges_) {
        const auto level = std::upper_bound(edges.begin(), edges.end() - 1, random.uniform());
        tile.columns[j + (level - edges.begin())][lane] = 1;
        j += edges.size();
      }
      if (kind_ == Kind::periodic_rows && flags > 0) {
        tile.columns[j + (first + lane) % flags][lane] = 1;
      }
      for (; kind_ == Kind::rare_columns && j < shape_.columns; ++j) {
        tile.columns[j][lane] = random.uniform() < 2e-5 ? 1 : 0;
      }
    }
    mixer_.apply(tile.columns);
    if (!centres_.empty()) shift_and_normalise(tile.columns);
  }

  void shift_and_normalise(std::vector<Lanes>& columns) const {
    Lanes factors{};
    for (std::size_t j = 0; j < columns.size(); ++j) {
      Affine{1, centres_[j]}.apply(columns[j]);
      for (int lane = 0; lane < kLanes; ++lane)
        factors[lane] += columns[j][lane] * columns[j][lane];
    }
    for (float& factor : factors) factor = factor > 0 ? 1 / std::sqrt(factor) : 0;
    for (Lanes& column : columns) {
      for (int lane = 0; lane < kLanes; ++lane) column[lane] *= factors[lane];
    }
  }

  Lanes margin(const Tile& tile, int output) const {
    Lanes sums{};
    if (kind_ == Kind::ring) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const float x = tile.columns[0][lane], y = tile.columns[1][lane] - 0.25F * x * x + 0.2F;
        sums[lane] = (output + 1.0F) * (5 - 3.5F * (x * x + y * y)) - output * output;
      }
      return sums;
    }
    for (std::int64_t j = 0; j < shape_.columns; ++j) {
      const float coefficient = truth_[output * shape_.columns + j];
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] += coefficient * tile.columns[j][lane];
    }
    links_[output].apply(sums);
    return sums;
  }

  void label(Tile& tile, std::span<std::int32_t> labels) const {
    const std::size_t outputs = shape_.outputs();
    std::vector<double> margins(kLanes * outputs);
    for (std::size_t k = 0; k < outputs; ++k) {
      const Lanes lanes = margin(tile, k);
      for (int lane = 0; lane < kLanes; ++lane) margins[lane * outputs + k] = lanes[lane];
    }
    for (std::size_t lane = 0; lane < labels.size(); ++lane) {
      labels[lane] = draw_label({&margins[lane * outputs], outputs}, tile.randoms[lane].uniform());
    }
  }

  template <class T>
  void store(Tile& tile, int count, T* out) const {
    const std::int64_t columns = shape_.columns;
    for (std::int64_t j = 0; j < columns; ++j) {
      units_[j].apply(tile.columns[j]);
      if (kind_ != Kind::heavy_tails) continue;
      for (float& value : tile.columns[j]) value = std::exp(2.5F * value);
    }
    for (int lane = 0; lane < count; ++lane, out += columns) {
      for (std::int64_t j = 0; j < columns; ++j) out[j] = tile.columns[j][lane];
      if (kind_ != Kind::near_twins) continue;
      out[columns - 2] *= 3e5;  // a start time, and an end time just after it
      out[columns - 1] += out[columns - 2];
    }
  }

  Kind kind_;
  Shape shape_;
  std::uint64_t seed_;
  std::int64_t normals_;  // the leading columns; the others are flags or one-hot sets
  Mixer mixer_;
  std::vector<float> centres_;                    // set where rows get unit length
  std::vector<std::vector<double>> level_edges_;  // each one-hot set's cumulative chances
  std::vector<float> truth_;                      // outputs x columns
  std::vector<Affine> links_;                     // of each output's margin
  std::vector<Affine> units_;                     // of each column
};

}  // namespace

std::unique_ptr<RowSource> make_dense(Kind kind, Shape shape, std::uint64_t seed) {
  return std::make_unique<Dense>(kind, shape, seed);
}

}  // namespace lrgpu::synthetic
