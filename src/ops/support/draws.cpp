#include "ops/support/draws.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/element.h"
#include "kernel/host.h"
#include "kernel/submit.h"

namespace trivet {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;
// Normals come in groups, whose first half gives the radii and whose second half gives the angles.
constexpr int64_t kGroup = 16;

// Has `fill` write a contiguous host vector of `dtype` that becomes the destination's memory.
void fill_flat(const Operand& destination, DType dtype, FunctionRef<void(const Operand&)> fill) {
  if (destination.device().is_meta() || destination.numel() == 0) return;
  const bool is_direct =
      destination.device().is_cpu() && destination.dtype == dtype && destination.is_dense();
  const Shape& sizes = destination.sizes;
  const Operand dense =
      is_direct ? destination
                : Operand::empty(sizes, strides_like(sizes, {destination.strides}), dtype, kCpu);
  fill(dense.restrided({dense.numel()}, {1}));
  if (!is_direct) run_copy(dense, destination);
}

// A flat host vector's memory, while this lives.
template <class T>
class Elements {
 public:
  explicit Elements(const Operand& flat) : memory_(flat.storage), offset_(flat.offset) {}
  T* data() const { return reinterpret_cast<T*>(memory_.data()) + offset_; }

 private:
  Exposure memory_;
  int64_t offset_;
};

// Sets each element of a flat host vector to `make(bits)`, for bits of type Word.
template <class T, class Word, class Make>
void write_draws(const Operand& flat, Generator& generator, Make make) {
  constexpr int64_t kBlock = 1024;
  constexpr int64_t kWordsEach = std::is_same_v<Word, uint64_t> ? 2 : 1;
  const Elements<T> memory(flat);
  std::array<uint32_t, kBlock * kWordsEach> words;
  for (int64_t first = 0; first < flat.sizes[0]; first += kBlock) {
    T* elements = memory.data() + first;
    const int64_t count = std::min(flat.sizes[0] - first, kBlock);
    generator.fill(words.data(), count * kWordsEach);
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (kWordsEach == 1) {
        elements[i] = make(words[i]);
      } else {
        elements[i] = make(uint64_t{words[2 * i]} << 32 | words[2 * i + 1]);
      }
    }
  }
}

template <class Make>
void write_integers(const Operand& flat, Bits bits, Generator& generator, Make make) {
  if (bits == Bits::k64) return write_draws<uint64_t, uint64_t>(flat, generator, make);
  write_draws<uint64_t, uint32_t>(flat, generator, make);
}

// The low 24 or 53 bits, as a fraction.
double fraction(uint32_t bits) { return static_cast<int32_t>(bits & 0xffffffU) * 0x1p-24; }
double fraction(uint64_t bits) {
  return static_cast<double>(static_cast<int64_t>(bits & 0x1fffffffffffffU)) * 0x1p-53;
}

// A value that rounds up to `high` becomes `low`.
template <class T>
void write_uniform(const Operand& flat, double low, double high, Generator& generator) {
  if constexpr (std::is_same_v<T, double>) {
    write_draws<T, uint64_t>(flat, generator, [=](uint64_t bits) {
      const double value = std::fma(fraction(bits), high - low, low);
      return value == high ? low : value;
    });
  } else {
    const auto start = static_cast<float>(low);
    const double width = static_cast<float>(high) - start;
    const auto end = convert<float>(convert<T>(high));
    write_draws<T, uint32_t>(flat, generator, [=](uint32_t bits) {
      const T value = convert<T>(fraction(bits) * width + start);
      return convert<float>(value) == end ? convert<T>(start) : value;
    });
  }
}

// Turns whole groups of uniform draws into normal ones, in place.
void box_muller(const Operand& flat, double mean, double deviation) {
  const Formula transform = formula_of([](Value u, Value v, Value centre, Value scale) {
    const Value radius = fn::sqrt(-2 * fn::log(1 - u));
    const Value angle = kTwoPi * v;
    return Values{fn::mul_add(radius * fn::cos(angle), scale, centre),
                  fn::mul_add(radius * fn::sin(angle), scale, centre)};
  });
  const Operand groups = flat.split_dim(0, flat.numel() / kGroup, kGroup);
  const Operand first = groups.narrow(1, 0, kGroup / 2);
  const Operand second = groups.narrow(1, kGroup / 2, kGroup / 2);
  run_map(transform, flat.dtype, {first, second, mean, deviation}, {first, second});
}

}  // namespace

double next_uniform(Generator& generator) { return fraction(generator.next64()); }

double next_normal(Generator& generator) {
  if (const auto spare = std::exchange(generator.spare_normal, std::nullopt)) return *spare;
  const double angle = kTwoPi * fraction(generator.next64());
  const double radius = std::sqrt(-2 * std::log1p(-fraction(generator.next64())));
  generator.spare_normal = radius * std::sin(angle);
  return radius * std::cos(angle);
}

void draw_uniform(const Operand& destination, double low, double high, Generator& generator) {
  fill_flat(destination, destination.dtype, [&](const Operand& flat) {
    switch (flat.dtype) {
      case DType::kFloat16: return write_uniform<Float16>(flat, low, high, generator);
      case DType::kBFloat16: return write_uniform<BFloat16>(flat, low, high, generator);
      case DType::kFloat32: return write_uniform<float>(flat, low, high, generator);
      default: return write_uniform<double>(flat, low, high, generator);
    }
  });
}

void draw_normal(const Operand& destination, double mean, double deviation, Generator& generator) {
  const int64_t count = destination.numel();
  if (count < kGroup || !destination.is_contiguous()) {
    return fill_flat(destination, DType::kFloat64, [&](const Operand& flat) {
      const Elements<double> memory(flat);
      std::generate_n(memory.data(), count,
                      [&] { return next_normal(generator) * deviation + mean; });
    });
  }
  fill_flat(destination, compute_dtype(destination.dtype), [&](const Operand& flat) {
    // An unfinished group is drawn and wasted, except for halves. Then the last 16 are drawn again.
    const Operand whole = flat.narrow(0, 0, count - count % kGroup);
    draw_uniform(is_half(destination.dtype) ? whole : flat, 0, 1, generator);
    box_muller(whole, mean, deviation);
    if (count % kGroup != 0) {
      draw_normal(flat.narrow(0, count - kGroup, kGroup), mean, deviation, generator);
    }
  });
}

void draw_integers(const Operand& destination, int64_t low, uint64_t range, Bits bits,
                   Generator& generator) {
  fill_flat(destination, DType::kInt64, [&](const Operand& flat) {
    write_integers(flat, bits, generator,
                   [=](uint64_t word) { return low + (range == 0 ? word : word % range); });
  });
}

void draw_permutation(const Operand& destination, Generator& generator) {
  const int64_t count = destination.numel();
  fill_flat(destination, DType::kInt64, [&](const Operand& flat) {
    // Drawing all the partners first lets the swaps' cache misses overlap.
    const Operand partners = Operand::empty({count - 1}, DType::kInt64, kCpu);
    write_integers(partners, count > UINT32_MAX ? Bits::k64 : Bits::k32, generator,
                   [left = count](uint64_t word) mutable { return word % left--; });
    const Elements<int64_t> steps(partners);
    const Elements<int64_t> memory(flat);
    int64_t* items = memory.data();
    std::iota(items, items + count, int64_t{0});
    for (int64_t i = 0; i + 1 < count; ++i) std::swap(items[i], items[i + steps.data()[i]]);
  });
}

}  // namespace trivet
