// Streams that undo the compression or the text encoding of another.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "host/io/byte_stream.h"

namespace lrgpu {

// Undoes gzip, bzip2, xz or zstd, told from the first bytes; any other stream comes back as it is.
// Reading throws where the data is corrupt or cut short.
std::unique_ptr<ByteStream> decompressed(std::unique_ptr<ByteStream> source);

// `encoding` is an iconv name.
std::unique_ptr<ByteStream> as_utf8(std::unique_ptr<ByteStream> source,
                                    const std::string& encoding);

}  // namespace lrgpu
