#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/origin.h"
#include "kernel/device.h"

namespace trivet::checker {

// One call of the run.
struct Place {
  Origin origin;
  const char* call = "";  // such as "matmul"
  DeviceId device;
  DType dtype = DType::kFloat32;  // of its result
  Shape sizes;
  int64_t step = 0;    // how many optimizer steps came before it
  int64_t number = 0;  // how many calls
};

struct Finding {
  enum class Kind : uint8_t { kDivergence, kNan, kInfinity, kSaturation, kPrecision };
  enum class Verdict : uint8_t {
    kFailure,
    kWarning,
    kSkipped,    // an overflow that a loss scaler tested for
    kDiscarded,  // a later call dropped the value, as `where` or a softmax does
  };

  Kind kind;
  Verdict verdict = Verdict::kWarning;
  Place first;
  std::string detail;
  int64_t count = 0;
  double error = 0;  // the worst, relative to the largest element of its result
  int cause = -1;    // for a NaN: the finding whose infinity it was made from
};

// How far one call's result lies from the CPU's, relative to its largest element.
struct Measurement {
  Place place;
  double error;
  double tolerance;
};

struct DeviceUse {
  DeviceId device;
  DeviceProperties properties;
  int64_t peak_bytes = 0;  // zero if its allocator does not count
  int64_t peak_reserved_bytes = 0;
  Origin peak_origin;
};

struct Report {
  int64_t steps = 0;
  int64_t calls = 0;
  int64_t repeated_calls = 0;  // an eager call on the CPU is its own reference
  std::vector<Finding> findings;
  std::vector<Measurement> trace;  // of the first step that diverges, or else of the worst
  std::vector<DeviceUse> devices;
};

}  // namespace trivet::checker
