// What the CPU back ends share: holding rows and choosing among them, but no sums.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/backend/backend.h"
#include "host/cpu/host_rows.h"

namespace lrgpu {

class HostBackend : public ResidentBackend {
 public:
  explicit HostBackend(int threads) : threads_(threads) {}

  Shape shape() const final { return shape_; }
  std::int64_t features() const final { return feature_rows().data.x.columns; }
  void load(const RowSource& source, RowRange rows) final;
  std::unique_ptr<Backend> pick(std::span<const std::int64_t> rows) final;
  std::unique_ptr<Backend> sample(const SampleRule& rule) final;
  std::unique_ptr<Backend> select(std::span<const std::int64_t> columns) final;
  std::unique_ptr<Backend> project(const double* lines, int count, Arithmetic arithmetic) final;
  void append_sample(const SampleRule& rule, RowBuffer& out) final;

 protected:
  struct Chosen {
    std::int64_t row;
    double weight;
  };

  // The rows that the rule keeps, ascending.
  virtual std::vector<Chosen> choose(const SampleRule& rule) const = 0;
  virtual std::unique_ptr<HostBackend> make_empty() const = 0;
  // Each row's margins for those lines, without offsets.
  virtual void write_features(const double* lines, int count, Arithmetic arithmetic,
                              float* out) const = 0;

  // What moments() and gram() see.
  const HostRows& feature_rows() const { return projected_ ? *projected_ : rows_; }

  int threads_;
  Shape shape_;
  HostRows rows_;

 private:
  std::unique_ptr<Backend> subset(std::span<const Chosen> chosen) const;
  // With these rows' arrays, and a matrix of its own still to be filled.
  std::unique_ptr<HostBackend> twin() const;

  RowBuffer owned_;  // the arrays that could not be used where they lay
  std::vector<std::int64_t> index_;
  std::optional<HostRows> projected_;
};

// Whether the CPU can use the matrix where it lies.
bool usable_on_host(const MatrixView& x);

std::unique_ptr<HostBackend> make_cpu_backend(int threads);
std::unique_ptr<HostBackend> make_reference_backend();

// Device::cpu or Device::reference.
std::unique_ptr<Engine> open_host_engine(Device device, int threads);

}  // namespace lrgpu
