#pragma once

// Tells a wrong result from one that is only rounded differently.

#include <optional>
#include <string>
#include <vector>

#include "kernel/checker/snapshot.h"
#include "kernel/device.h"

namespace trivet::checker {

// Whether a call only moves, picks or compares its inputs, so that every device must agree exactly.
bool is_exact(const Call& call);

// Some parts that a device has run as one.
struct Execution {
  List<Part> parts;
  const Snapshot& before;
  List<Operand> results;
  const Snapshot& actual;
  const Snapshot& expected;
  FactorFormat format;
};

// What the calls of one line have shown so far, which spares the later ones the search.
struct Leeway {
  // A difference that rounding accounts for, with inputs of about these magnitudes or larger.
  struct Excuse {
    double difference = 0;
    std::vector<double> magnitudes;
  };

  std::vector<Excuse> excuses;  // for each result
  bool has_diverged = false;
};

// Of the worst result. Both figures are relative to the largest element that was expected.
struct Comparison {
  double error = 0;
  double tolerance = 0;
  bool diverges = false;
  size_t result = 0;
};

Comparison compare(const Execution& execution, Leeway& leeway);
// The worst element, with both values.
std::string describe_difference(const Execution& execution, const Comparison& comparison);
// A factor that the device's products cannot hold, if there is one.
std::optional<double> factor_out_of_range(const Execution& execution);

}  // namespace trivet::checker
