#pragma once

// A map from a few bools to a bool is a table of at most 16 entries, whatever its program. Looking
// bytes up in it saves widening each one to a compute type.

#include <array>
#include <cstdint>
#include <optional>

#include "devices/cpu/tile/tiling.h"
#include "kernel/call.h"

namespace trivet::cpu {

class TruthTable {
 public:
  static constexpr int64_t kTileSize = 4096;
  static constexpr int kMostInputs = 4;

  // Nothing if the map is of another kind, or too small to pay for its table.
  static std::optional<TruthTable> of(const MapCall& map);

  // The tiling's operands are those of `strides_of(map)`.
  void run(const Tiling& tiling, const Tiling::Tile& tile) const;

 private:
  void tabulate(const MapCall& map);

  // Input i is bit i of an entry's index.
  alignas(16) std::array<uint8_t, 1 << kMostInputs> entries_{};
  SmallVector<std::byte*, kMostInputs> inputs_;
  std::byte* output_ = nullptr;
};

}  // namespace trivet::cpu
