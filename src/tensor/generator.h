#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/list.h"
#include "base/ref.h"

namespace trivet {

// The 32-bit Mersenne Twister, drawn from as PyTorch's CPU generator does. It is written out
// because its state is exchanged in PyTorch's layout, which std::mt19937 does not expose.
//
// Counter-based draws (dropout, other devices) take one `next64()` as their key, so this state is
// all there is to save and restore.
class Generator final : public RefCounted {
 public:
  static constexpr uint64_t kDefaultSeed = 67280421310721;

  explicit Generator(uint64_t seed = kDefaultSeed);

  void manual_seed(uint64_t seed);
  uint64_t initial_seed() const { return seed_; }

  uint32_t next32();
  uint64_t next64();
  void fill(uint32_t* words, int64_t count);

  // Box-Muller yields normals in pairs, and the second waits here for the next draw.
  std::optional<double> spare_normal;

  // The bytes of `torch.get_rng_state()`.
  std::vector<uint8_t> state() const;
  void set_state(List<uint8_t> bytes);

 private:
  static constexpr int kWords = 624;

  void twist();

  uint64_t seed_ = 0;
  std::array<uint32_t, kWords> words_{};
  int next_ = kWords;
};

// Seeded from the system until `manual_seed` is called.
const Ref<Generator>& default_generator();

}  // namespace trivet
