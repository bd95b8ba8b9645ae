// Gets rows onto the device, and owns those of their arrays that were not there already.
#pragma once

#include "host/data/rows.h"
#include "kernels/device_rows.h"
#include "kernels/runtime/workspace.h"
#include "lrgpu/options.h"

namespace lrgpu::gpu {

// Values from one dense row's start to the next's, in our own copy.
std::int64_t padded_stride(const Shape& shape);

class ResidentRows {
 public:
  // Replaces the rows. `shape` is source.shape_of(range).
  DeviceRows load(Workspace& workspace, const Resources& resources, const RowSource& source,
                  RowRange range, const Shape& shape);

 private:
  DeviceArray<std::byte> values_;
  DeviceArray<std::int64_t> row_starts_;
  DeviceArray<std::int32_t> column_indices_;
  DeviceArray<std::int32_t> labels_;
  DeviceArray<double> weights_;
  DeviceArray<double> offsets_;
  DeviceArray<std::uint8_t> folds_;
};

// Waits for the stream that produced the source's device arrays, if it has any.
void wait_for_producer(const RowSource& source, const Resources& resources);

}  // namespace lrgpu::gpu
