#pragma once

// The changes of basis of Winograd's F(4x4, 3x3). A 6x6 patch of an image and a 3x3 filter each
// become 36 values, whose 36 products give 4x4 outputs, for which a direct sum needs 144.

#include <array>
#include <cstdint>

namespace trivet::cpu::winograd {

inline constexpr int kFilterSize = 3;
inline constexpr int kTileSize = 4;
inline constexpr int kPatchSize = kTileSize + kFilterSize - 1;
inline constexpr int kPointCount = kPatchSize * kPatchSize;
// The channels must fill the widest vector.
inline constexpr int64_t kFewestChannels = 16;

enum class Transform : uint8_t {
  kFromPatch,
  kFromFilter,
  kToTile,
  // The adjoints of the last two, for the filter's gradient.
  kToFilter,
  kFromTile,
};

// A square of up to 6x6 places in row-major order, each with contiguous channels.
using Square = std::array<float*, kPointCount>;

// One side of a transform. The places that come soon after lie `ahead` elements further on.
struct Side {
  Square places;
  int64_t ahead;
};

// A null place in `to` is skipped. The optional bias is added to every place.
void transform(Transform kind, const Side& from, const Side& to, int64_t channels,
               const float* bias);

}  // namespace trivet::cpu::winograd
