#pragma once

// Winograd's matrices for one dim. A convolution is a product of polynomials, so they evaluate at
// six points and interpolate, as in Toom-Cook multiplication.

#include <array>

#include "devices/cpu/convolution/winograd_transforms.h"

namespace trivet::cpu::winograd {

template <size_t kRows, size_t kColumns>
using Coefficients = std::array<std::array<double, kColumns>, kRows>;

// The sixth point is infinity. These lose a third as much precision as the usual 0, ±1 and ±2.
inline constexpr std::array<double, kPatchSize - 1> kPoints{0, 0.6875, -0.6875, 1.5, -1.5};

// Evaluates a polynomial of kTerms coefficients at each point.
template <size_t kTerms>
constexpr Coefficients<kPatchSize, kTerms> evaluation() {
  Coefficients<kPatchSize, kTerms> matrix{};
  for (size_t i = 0; i < kPoints.size(); ++i) {
    matrix[i][0] = 1;
    for (size_t j = 1; j < kTerms; ++j) matrix[i][j] = matrix[i][j - 1] * kPoints[i];
  }
  matrix.back().back() = 1;
  return matrix;
}

// Row i is the monic polynomial that vanishes at every finite point but the i-th.
constexpr Coefficients<kPatchSize, kPatchSize> interpolation() {
  Coefficients<kPatchSize, kPatchSize> matrix{};
  for (size_t i = 0; i < kPatchSize; ++i) {
    matrix[i][0] = 1;
    for (size_t root = 0; root < kPoints.size(); ++root) {
      if (root == i) continue;
      for (size_t j = kPatchSize; j-- > 0;) {
        matrix[i][j] = (j > 0 ? matrix[i][j - 1] : 0) - kPoints[root] * matrix[i][j];
      }
    }
  }
  return matrix;
}

// The filter takes interpolation's divisors, so that the other matrices are exact in float32.
constexpr Coefficients<kPatchSize, kFilterSize> scaled_evaluation() {
  auto matrix = evaluation<kFilterSize>();
  for (size_t i = 0; i < kPoints.size(); ++i) {
    for (size_t root = 0; root < kPoints.size(); ++root) {
      if (root == i) continue;
      for (double& coefficient : matrix[i]) coefficient /= kPoints[i] - kPoints[root];
    }
  }
  return matrix;
}

template <size_t kRows, size_t kColumns>
constexpr Coefficients<kColumns, kRows> transposed(const Coefficients<kRows, kColumns>& matrix) {
  Coefficients<kColumns, kRows> result{};
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t j = 0; j < kColumns; ++j) result[j][i] = matrix[i][j];
  }
  return result;
}

inline constexpr auto kFromPatch = interpolation();
inline constexpr auto kFromFilter = scaled_evaluation();
inline constexpr auto kFromTile = evaluation<kTileSize>();
inline constexpr auto kToFilter = transposed(kFromFilter);
inline constexpr auto kToTile = transposed(kFromTile);

}  // namespace trivet::cpu::winograd
