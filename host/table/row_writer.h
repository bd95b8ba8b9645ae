// Takes cells from any reader, and builds a block by a plan.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/table/block.h"
#include "host/table/plan.h"

namespace lrgpu {

class RowWriter {
 public:
  RowWriter(const Plan& plan, const Head& head, std::int64_t shard, Block& block);

  // Returns the row's slots, into which a reader may put finite numbers itself.
  double* begin_row(std::int64_t line);
  // Each field in use gets one of these two calls, or its value from entries().
  void text(const Field& field, std::string_view cell, char decimal = '.');
  void number(const Field& field, double value);  // NaN is missing
  // Finite values, with no index twice.
  void entries(std::span<const std::int32_t> indices, std::span<const double> values);
  void end_row();
  void finish();

  [[noreturn]] void fail(const std::string& cause) const;

 private:
  void missing(const Field& field);
  std::int32_t code_of(const Field& field, std::string_view word);
  void put_code(const Field& field, std::int32_t code);
  [[noreturn]] void refuse_text(const Field& field, std::string_view cell, char decimal) const;

  const Plan& plan_;
  const Head& head_;
  Block& block_;
  std::vector<std::size_t> entry_fields_;
  std::vector<double> scattered_;
  std::array<std::int32_t, 256> label_codes_;  // of small whole numbers, which need no spelling

  std::int64_t line_ = 0;
  std::size_t row_start_ = 0;
  std::int32_t label_ = -1;
  double weight_ = 1;
  std::vector<const Field*> lacking_;
};

}  // namespace lrgpu
