// What the library throws. It never prints and never exits.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace lrgpu {

// Bad input, or a failure of the machine. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Options that make no sense, alone or together.
class UsageError : public Error {
 public:
  using Error::Error;
};

// The job needs more host or GPU memory than there is.
class MemoryError : public Error {
 public:
  using Error::Error;
};

// Another rank met the fault, and throws the exception that describes it in full.
class OtherRankError : public Error {
 public:
  using Error::Error;
};

// A value of the matrix that cannot be fitted: NaN, infinity, or one whose square overflows.
class BadValue : public Error {
 public:
  BadValue(std::int64_t row, std::int64_t column, double value);

  std::int64_t row, column;  // from 0; the message counts from 1
  double value;
};

}  // namespace lrgpu
