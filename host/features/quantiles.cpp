// Radix selection: each pass settles the next bits of every quantile, from a histogram of the
// values that share its bits so far.
#include "host/features/quantiles.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "host/features/row_store.h"
#include "host/support/ranks.h"

namespace lrgpu {
namespace {

constexpr int kDigitBits = 13, kPasses = 5, kBins = 1 << kDigitBits;
constexpr std::uint64_t kSignBit = 1ULL << 63;

// Keys are in the order of their values.
std::uint64_t to_key(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}
double from_key(std::uint64_t key) {
  return std::bit_cast<double>((key & kSignBit) != 0 ? key ^ kSignBit : ~key);
}

struct Selection {
  std::uint64_t prefix = 0;
  double weight_left = 0;  // how far into the values with that prefix the quantile lies

  void narrow(std::span<const double> histogram) {
    int chosen = 0;
    double before = 0, below = 0;
    for (int bin = 0; bin < kBins && (below < weight_left || below == 0); ++bin) {
      if (histogram[bin] == 0) continue;
      chosen = bin;
      before = below;
      below += histogram[bin];
    }
    prefix = prefix << kDigitBits | chosen;
    weight_left -= before;
  }
};

}  // namespace

std::vector<std::vector<double>> find_quantiles(const RowSource& parsed,
                                                std::span<const ParsedColumn> columns,
                                                std::span<const double> shares, int threads,
                                                Communicator* ranks) {
  const std::int64_t width = parsed.shape().columns;
  const std::size_t count = shares.size();
  std::vector<Selection> selections(columns.size() * count);
  std::vector<double> histograms;
  for (int pass = 0; pass < kPasses; ++pass) {
    const int shift = (kPasses - 1 - pass) * kDigitBits;
    histograms.assign(selections.size() * kBins, 0);
    const auto add = [&](std::size_t column, double value, double weight) {
      const std::uint64_t top = to_key(value) >> shift;
      for (std::size_t k = column * count; k < (column + 1) * count; ++k) {
        if (top >> kDigitBits == selections[k].prefix)
          histograms[k * kBins + top % kBins] += weight;
      }
    };
    for_each_block(parsed, threads, [&](const Block& block) {
      for (std::size_t j = 0; j < columns.size(); ++j) {
        for (std::int64_t i = 0; i < block.rows; ++i) {
          const double value = columns[j].value(&block.values[i * width]);
          if (!std::isnan(value)) add(j, value, block.weights.empty() ? 1 : block.weights[i]);
        }
      }
    });
    sum_over(ranks, histograms);
    for (std::size_t k = 0; k < selections.size(); ++k) {
      const auto histogram = std::span(histograms).subspan(k * kBins, kBins);
      if (pass == 0) {
        selections[k].weight_left =
            shares[k % count] * std::accumulate(histogram.begin(), histogram.end(), 0.0);
      }
      selections[k].narrow(histogram);
    }
  }
  std::vector<std::vector<double>> quantiles(columns.size());
  for (std::size_t k = 0; k < selections.size(); ++k) {
    quantiles[k / count].push_back(from_key(selections[k].prefix));
  }
  return quantiles;
}

}  // namespace lrgpu
