#pragma once

// What the simulated chips can do, from Huawei's manuals and CANN's operator sources. It shares
// nothing with the back end's table, so that a mistake in either shows up as a refusal. Where
// CANN's compiled and prebuilt operators differ, the stricter limit is the one here.

#include <array>
#include <cstdint>
#include <string_view>

namespace trivet::ascend::simulator {

struct Chip {
  std::string_view name;
  int64_t memory_gib;
  bool has_bfloat16;
  bool cube_takes_float32;  // otherwise the matrix unit multiplies only float16
  bool pools_with_indices;
  bool saturates;  // an overflow gives the largest finite value, and an undefined result gives 0
};

inline constexpr std::array<Chip, 3> kChips{{
    {.name = "Ascend910A", .memory_gib = 32, .saturates = true},
    {.name = "Ascend910B4",
     .memory_gib = 32,
     .has_bfloat16 = true,
     .cube_takes_float32 = true,
     .pools_with_indices = true},
    {.name = "Ascend310P3", .memory_gib = 24, .saturates = true},
}};

inline constexpr int kCards = 8;

// These hold on every chip.
inline constexpr int64_t kMostPieces = 63;
inline constexpr int64_t kHighestRank = 8;
inline constexpr int64_t kMostElements = INT32_MAX;
inline constexpr int64_t kLargestKernel = 255;
inline constexpr int64_t kLargestStride = 63;
inline constexpr int64_t kLargestPadding = 255;
inline constexpr int64_t kLargestDilation = 255;
inline constexpr int64_t kTallestImage = 100'000;
inline constexpr int64_t kWidestImage = 4096;
inline constexpr int64_t kLargestPoolArea = 255;

}  // namespace trivet::ascend::simulator
