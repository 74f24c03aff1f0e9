#include "tensor/generator.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "base/error.h"

namespace trivet {
namespace {

// PyTorch's state tensor, byte for byte.
struct SavedState {
  uint64_t seed;
  int32_t words_left;  // one more than the draws before the next twist
  int32_t is_seeded;
  uint64_t next;
  std::array<uint64_t, 624> words;
  double unused_before;
  double spare_normal;
  double unused_after;
  int32_t has_spare_normal;
  std::array<int32_t, 3> unused_tail;
};
static_assert(sizeof(SavedState) == 5056);

uint32_t temper(uint32_t word) {
  word ^= word >> 11;
  word ^= (word << 7) & 0x9d2c5680U;
  word ^= (word << 15) & 0xefc60000U;
  return word ^ (word >> 18);
}

}  // namespace

Generator::Generator(uint64_t seed) { manual_seed(seed); }

void Generator::manual_seed(uint64_t seed) {
  seed_ = seed;
  words_[0] = static_cast<uint32_t>(seed);
  for (uint32_t i = 1; i < kWords; ++i) {
    words_[i] = 1812433253U * (words_[i - 1] ^ (words_[i - 1] >> 30)) + i;
  }
  next_ = kWords;
  spare_normal.reset();
}

void Generator::twist() {
  constexpr int kShift = 397;
  const auto step = [&](int i, int following, int far) {
    const uint32_t joined = (words_[i] & 0x80000000U) | (words_[following] & 0x7fffffffU);
    words_[i] = words_[far] ^ (joined >> 1) ^ (-(joined & 1U) & 0x9908b0dfU);
  };
  // Three loops without a modulo, which the compiler can vectorize.
  for (int i = 0; i < kWords - kShift; ++i) step(i, i + 1, i + kShift);
  for (int i = kWords - kShift; i < kWords - 1; ++i) step(i, i + 1, i + kShift - kWords);
  step(kWords - 1, 0, kShift - 1);
  next_ = 0;
}

uint32_t Generator::next32() {
  if (next_ == kWords) twist();
  return temper(words_[next_++]);
}

uint64_t Generator::next64() {
  const uint64_t high = next32();
  return high << 32 | next32();
}

void Generator::fill(uint32_t* words, int64_t count) {
  while (count > 0) {
    if (next_ == kWords) twist();
    const int run = static_cast<int>(std::min<int64_t>(count, kWords - next_));
    words = std::transform(words_.begin() + next_, words_.begin() + next_ + run, words, temper);
    next_ += run;
    count -= run;
  }
}

std::vector<uint8_t> Generator::state() const {
  SavedState state{.seed = seed_,
                   .words_left = kWords - next_ + 1,
                   .is_seeded = 1,
                   .next = static_cast<uint64_t>(next_ % kWords),
                   .spare_normal = spare_normal.value_or(0),
                   .has_spare_normal = spare_normal ? 1 : 0};
  std::ranges::copy(words_, state.words.begin());
  std::vector<uint8_t> bytes(sizeof state);
  std::memcpy(bytes.data(), &state, sizeof state);
  return bytes;
}

void Generator::set_state(List<uint8_t> bytes) {
  SavedState state{};
  TRIVET_CHECK(bytes.size() == sizeof state, "a generator's state has {} bytes, got {}",
               sizeof state, bytes.size());
  std::memcpy(&state, bytes.data(), sizeof state);
  TRIVET_CHECK(state.is_seeded != 0 && state.words_left > 0 && state.words_left <= kWords,
               "these bytes are not the state of a generator");
  seed_ = state.seed;
  next_ = kWords - state.words_left + 1;
  std::ranges::copy(state.words, words_.begin());
  spare_normal = state.has_spare_normal != 0 ? std::optional(state.spare_normal) : std::nullopt;
}

const Ref<Generator>& default_generator() {
  static const auto* const kGenerator = [] {
    std::random_device entropy;
    const uint64_t seed = uint64_t{entropy()} << 32 | entropy();
    return new Ref<Generator>(Ref<Generator>::make(seed));
  }();
  return *kGenerator;
}

}  // namespace trivet
