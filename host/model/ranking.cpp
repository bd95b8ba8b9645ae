#include "host/model/ranking.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace lrgpu {
namespace {

// Distances from the centre of 2^-24 to 2^8 are told apart, each octave in 2^fraction_bits steps.
constexpr double kNearest = 0x1p-24, kFarthest = 0x1.fffffp7;
constexpr int kOctaves = 32;
constexpr double kRocStep = 1.0 / 125;

}  // namespace

// The bins take no more memory than the entries did: 4 MB at most.
Ranking::Ranking(std::int64_t exact_rows)
    : exact_rows_(exact_rows),
      fraction_bits_(std::clamp<int>(std::bit_width<std::uint64_t>(exact_rows) - 7, 4, 12)) {}

void Ranking::add(double score, bool positive, double weight) {
  const double signed_weight = positive ? weight : -weight;
  total_.add(signed_weight);
  if (bins_.empty() && entries_.size() >= exact_rows_) start_binning();
  if (bins_.empty()) {
    entries_.push_back({score, signed_weight});
  } else {
    bin_of(score).add(signed_weight);
  }
}

void Ranking::start_binning() {
  if (!entries_.empty()) {
    const auto middle = entries_.begin() + entries_.size() / 2;
    std::ranges::nth_element(entries_, middle, {}, &Entry::score);
    centre_ = std::isfinite(middle->score) ? middle->score : 0;
  }
  bins_.resize(2 * kOctaves << fraction_bits_);
  for (const Entry& entry : entries_) bin_of(entry.score).add(entry.weight);
  entries_ = std::vector<Entry>();
}

Ranking::Bin& Ranking::bin_of(double score) {
  const double distance = std::clamp(std::abs(score - centre_), kNearest, kFarthest);
  const std::uint64_t steps =
      (std::bit_cast<std::uint64_t>(distance) - std::bit_cast<std::uint64_t>(kNearest)) >>
      (52 - fraction_bits_);
  const std::size_t half = bins_.size() / 2;
  return bins_[score >= centre_ ? half + steps : half - 1 - steps];
}

template <class Visit>
void Ranking::for_groups_from_top(const Visit& visit) const {
  std::for_each(bins_.rbegin(), bins_.rend(), visit);
  Bin tied;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    tied.add(entries_[i].weight);
    if (i + 1 < entries_.size() && entries_[i + 1].score == entries_[i].score) continue;
    visit(tied);
    tied = {};
  }
}

Roc Ranking::roc() {
  if (total_.positive == 0 || total_.negative == 0) {
    return {.auc = std::numeric_limits<double>::quiet_NaN()};
  }
  std::ranges::sort(entries_, std::greater(), &Entry::score);
  Roc roc{.points = {{0, 0}}};
  Bin above;
  double ordered = 0, tied = 0, drawn = 0;
  for_groups_from_top([&](const Bin& group) {
    const double negative_share = group.negative / total_.negative;
    ordered += above.positive * negative_share;
    tied += group.positive * negative_share;
    const RocPoint before{above.negative / total_.negative, above.positive / total_.positive};
    above.positive += group.positive;
    above.negative += group.negative;
    // The curve's length so far, along the axes. A group that ends past a step gets its corner.
    const double length = above.negative / total_.negative + above.positive / total_.positive;
    const double corner = before.false_positive_rate + before.true_positive_rate;
    if (length - drawn > kRocStep && corner > drawn) {
      roc.points.push_back(before);
      drawn = corner;
    }
  });
  roc.points.push_back({1, 1});
  roc.auc = std::min(1.0, (ordered + tied / 2) / above.positive);
  roc.auc_error = bins_.empty() ? 0 : tied / 2 / above.positive;
  return roc;
}

}  // namespace lrgpu
