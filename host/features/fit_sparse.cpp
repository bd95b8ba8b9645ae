#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_set>

#include "host/features/feature_fitter.h"
#include "host/features/roles.h"
#include "host/support/parallel.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

using Role = Column::Role;

// The indices that occur. Hashed features can be few and yet run to 2^31, so only the low ones, as
// far as the data itself is long, get a bit each.
class IndexSet {
 public:
  void add(std::span<const std::int32_t> indices) {
    added_ += std::ssize(indices);
    for (const std::int32_t index : indices) {
      if (index >= std::ssize(low_) * 64) {
        if (index / 64 > added_ + (1 << 14)) {
          high_.insert(index);
          continue;
        }
        low_.resize(index / 64 + 1);
      }
      low_[index / 64] |= std::uint64_t{1} << index % 64;
    }
  }

  std::vector<std::int32_t> sorted() const {
    std::vector<std::int32_t> indices(high_.begin(), high_.end());
    for (std::size_t word = 0; word < low_.size(); ++word) {
      for (std::uint64_t bits = low_[word]; bits != 0; bits &= bits - 1) {
        indices.push_back(static_cast<std::int32_t>(64 * word) + std::countr_zero(bits));
      }
    }
    if (!high_.empty()) std::ranges::sort(indices);
    indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
    return indices;
  }

  void unite(Communicator& communicator) {
    const std::vector<std::int32_t> own = sorted();
    const std::string_view bytes(reinterpret_cast<const char*>(own.data()), 4 * own.size());
    for (const std::string& theirs : communicator.gather(bytes)) {
      std::vector<std::int32_t> indices(theirs.size() / 4);
      theirs.copy(reinterpret_cast<char*>(indices.data()), theirs.size());
      add(indices);
    }
  }

 private:
  std::vector<std::uint64_t> low_;
  std::unordered_set<std::int32_t> high_;
  std::int64_t added_ = 0;
};

// Like other tools, every index up to the largest is a column, unless nearly all would be empty.
std::vector<std::int32_t> with_gaps_filled(std::vector<std::int32_t> seen) {
  if (seen.empty() || seen.back() > std::max<std::int64_t>(1 << 20, 2 * std::ssize(seen)))
    return seen;
  const std::int32_t first = std::min(seen.front(), 1);
  seen.resize(seen.back() - first + 1);
  std::iota(seen.begin(), seen.end(), first);
  return seen;
}

void drop_indices(std::vector<std::int32_t>& indices, const FeatureOptions& options,
                  const InputInfo& info) {
  std::unordered_set<std::int32_t> dropped;
  for (const std::string& name : options.drop) {
    const std::optional<std::int32_t> index = parse_index(name);
    if (!index || !std::ranges::binary_search(indices, *index)) {
      throw Error(fmt::format("`drop`: {} has no column {}; its columns are named by their index",
                              info.name, in_quotes(name)));
    }
    dropped.insert(*index);
  }
  std::erase_if(indices, [&](std::int32_t index) { return dropped.contains(index); });
}

void renumber(Block& block, const ColumnMap& map) {
  std::int64_t from = 0, to = 0;
  for (std::int64_t& end : block.row_ends) {
    for (; from < end; ++from) {
      const std::int32_t column = map(block.column_indices[from]);
      if (column < 0) continue;
      block.column_indices[to] = column;
      block.values[to++] = block.values[from];
    }
    end = to;
  }
  block.column_indices.resize(to);
  block.values.resize(to);
}

void renumber(RowBuffer& buffer, std::int64_t columns, const ColumnMap& map, int threads) {
  Shape shape = buffer.shape();
  shape.columns = columns;
  buffer.resize(shape);
  std::int32_t* indices = buffer.arrays().column_indices;
  const std::int64_t pieces = shape.entries / (1 << 18) + 1;
  parallel_for(pieces, threads, [&](std::int64_t piece, int /*thread*/) {
    const RowRange range = share(shape.entries, piece, pieces);
    for (std::int32_t& index : std::span(indices + range.first, range.count)) index = map(index);
  });
}

}  // namespace

Dataset FeatureFitter::fit_sparse(Reader& reader) const {
  const InputInfo& info = reader.info;
  const Schema schema = info.indexed ? info.schema : assign_roles(info, options).schema;
  std::vector<int> positions;
  std::vector<std::int32_t> indices;
  for (int j = 0; j < std::ssize(schema.columns); ++j) {
    const bool is_feature = schema.columns[j].role == Role::number;
    positions.push_back(is_feature ? -1 : j);
    if (is_feature) indices.push_back(j);
  }
  Plan plan(schema, positions, info);
  plan.sparse = true;
  IndexSet seen;
  Parsed parsed = parse(reader, plan, std::vector<bool>(positions.size()), [&](const Block& block) {
    if (info.indexed) seen.add(block.column_indices);
  });
  parsed.require_all_decided();
  Dataset& dataset = parsed.dataset;

  if (info.indexed) {
    if (communicator != nullptr) seen.unite(*communicator);
    indices = with_gaps_filled(seen.sorted());
    drop_indices(indices, options, info);
  }
  dataset.features.reserve(indices.size());
  for (const std::int32_t index : indices) {
    dataset.features.push_back(info.indexed ? std::to_string(index) : schema.columns[index].name);
  }

  const ColumnMap map(indices);
  if (RowBuffer* buffer = parsed.store->in_memory(); buffer != nullptr && options.drop.empty()) {
    renumber(*buffer, std::ssize(indices), map, limits.threads);
  } else {
    Shape shape = parsed.store->shape();
    shape.columns = std::ssize(indices);
    parsed.store = parsed.store->transform(shape, 0, [&](Block& from, std::int64_t, Block& to) {
      renumber(from, map);
      std::swap(from, to);
    });
  }
  dataset.rows = finish(*parsed.store, static_cast<int>(dataset.classes.size()), parsed.classes);
  return std::move(dataset);
}

}  // namespace lrgpu
