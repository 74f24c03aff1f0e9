#pragma once

// Finds NaNs and infinities on the host, and tells how a call came to make one.

#include <optional>
#include <string>

#include "kernel/call.h"

namespace trivet::checker {

struct Census {
  bool has_nan = false;
  bool has_infinity = false;

  explicit operator bool() const { return has_nan || has_infinity; }
  bool operator==(const Census&) const = default;
};
Census census_of(const Operand& operand);

struct Explanation {
  std::string text;          // such as "Sqrt(-0.5) is nan"
  bool is_overflow = false;  // and not a pole, such as a division by zero
  bool is_negative = false;
};

// For a call that has run on the host, whose inputs hold no NaN.
Explanation explain_nan(const Call& call, size_t output, bool reads_infinity);
// The same for an infinity. Gives nothing for one that the program asked for, as in a mask.
std::optional<Explanation> explain_infinity(const Call& call, size_t output);

}  // namespace trivet::checker
