#include "host/cli/input_files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "host/io/file.h"
#include "host/support/random.h"
#include "lrgpu/error.h"

namespace lrgpu::cli {

InputFiles::InputFiles(const Input& input) : paths_(input.files) {
  paths_.insert(paths_.end(), input.label_files.begin(), input.label_files.end());
  versions_.resize(paths_.size());
  std::ranges::transform(paths_, versions_.begin(), version_of);
}

std::optional<InputFiles::Version> InputFiles::version_of(const std::string& path) {
  struct stat file{};
  if (stat(path == "-" ? "/dev/stdin" : path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) {
    return std::nullopt;
  }
  return Version{static_cast<std::int64_t>(file.st_ino), file.st_size, file.st_mtim.tv_sec,
                 file.st_mtim.tv_nsec};
}

void InputFiles::check_unchanged() const {
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const std::optional<Version> then = versions_[i], now = version_of(paths_[i]);
    if (!then || !now || now == then) continue;
    const bool cut = now->inode == then->inode && now->bytes < then->bytes;
    throw Error(fmt::format("{}: the file {} while it was in use",
                            paths_[i] == "-" ? "standard input" : paths_[i],
                            cut ? "was cut short" : "changed"));
  }
}

std::string InputFiles::fingerprint() const {
  constexpr std::int64_t kWholeBytes = 1 << 20, kMostBlocks = 16, kBlockBytes = 4096;
  const std::int64_t sampled = std::max<std::int64_t>(kMostBlocks / std::ssize(paths_), 2);
  std::uint64_t hash = 0;
  std::vector<std::uint64_t> words;
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    if (!versions_[i]) return "";
    const File file = paths_[i] == "-" ? File::standard_input() : File::open(paths_[i]);
    const std::int64_t bytes = file.size();
    const std::int64_t blocks = bytes <= kWholeBytes ? 1 : sampled;
    const std::int64_t length = bytes <= kWholeBytes ? bytes : kBlockBytes;
    hash = mix(hash + bytes);
    for (std::int64_t block = 0; block < blocks; ++block) {
      words.assign((length + 7) / 8, 0);
      file.read_at(words.data(), length, block == 0 ? 0 : (bytes - length) * block / (blocks - 1));
      for (const std::uint64_t word : words) hash = mix(hash + word);
    }
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace lrgpu::cli
