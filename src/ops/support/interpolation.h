#pragma once

// The weights of the samples around a position that lies `fraction` past a sample.

#include "kernel/value.h"

namespace trivet {

// Tap 0 is the sample before the position, and tap 1 the sample after.
inline Value linear_weight(Value fraction, Value tap) {
  return fn::select(tap == 0, 1 - fraction, fraction);
}

// Keys' cubic, for distances from 0 to 2. `slope` is its derivative at a distance of 1.
inline Value cubic_kernel(Value distance, double slope) {
  const Value near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
  const Value far = (((distance - 5) * distance + 8) * distance - 4) * slope;
  return fn::select(distance < 1, near, far);
}

// Taps 0 and 1 are the samples before the position, and taps 2 and 3 those after.
inline Value cubic_weight(Value fraction, Value tap) {
  const Value offset = fraction + 1 - tap;
  return cubic_kernel(fn::select(tap < 2, offset, -offset), -0.75);
}

}  // namespace trivet
