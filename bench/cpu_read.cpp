#include "host/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/cpu_read.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

#include "bench/baselines.h"
#include "bench/harness.h"
#include "host/support/parallel.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Reads `streams` equal parts side by side: one core needs several to keep the memory busy.
std::uint32_t read_words(const std::uint32_t* words, std::int64_t count, int streams) {
  const hn::ScalableTag<std::uint32_t> tag;
  const std::int64_t lanes = hn::Lanes(tag), step = 2 * lanes;
  const std::int64_t part = count / streams / step * step;
  auto even = hn::Zero(tag), odd = even;
  for (std::int64_t at = 0; at < part; at += step) {
    for (int stream = 0; stream < streams; ++stream) {
      even = hn::Xor(even, hn::LoadU(tag, words + stream * part + at));
      odd = hn::Xor(odd, hn::LoadU(tag, words + stream * part + at + lanes));
    }
  }
  std::uint32_t seen = hn::GetLane(hn::SumOfLanes(tag, hn::Xor(even, odd)));
  for (std::int64_t at = part * streams; at < count; ++at) seen ^= words[at];
  return seen;
}

}  // namespace lrgpu::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lrgpu::bench {

HWY_EXPORT(read_words);

double cpu_read_seconds(const void* data, std::int64_t bytes) {
  const auto* words = static_cast<const std::uint32_t*>(data);
  const std::int64_t count = bytes / sizeof *words, pieces = 16 * thread_count(0);
  double best = INFINITY;
  for (const int streams : {1, 2, 4, 8}) {
    const auto read_piece = [&](std::int64_t index, int /*thread*/) {
      const RowRange piece = share(count / 16, index, pieces);  // in cache lines
      benchmark::DoNotOptimize(
          HWY_DYNAMIC_DISPATCH(read_words)(words + 16 * piece.first, 16 * piece.count, streams));
    };
    best = std::min(best, least_seconds([&] { parallel_for(pieces, 0, read_piece); }));
  }
  return best;
}

}  // namespace lrgpu::bench
#endif
