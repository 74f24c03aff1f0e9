#include "devices/cpu/vector_convert.h"

#include <algorithm>
#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/vector_convert.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// ---- Conversions ----

// The compiler vectorizes this with the target's instructions.
template <class From, class To>
HWY_INLINE void convert_each(const From* HWY_RESTRICT from, To* HWY_RESTRICT to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
}

// Highway's emulation of float16, on targets without it, neither rounds nor keeps infinities.
constexpr bool kHasFloat16 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

// Converts whole vectors where the compiler would not, and returns how many values that was.
template <class From, class To>
HWY_INLINE int64_t convert_vectors(const From* HWY_RESTRICT from, To* HWY_RESTRICT to,
                                   int64_t count) {
  const hn::ScalableTag<float> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  int64_t i = 0;
  if constexpr (kHasFloat16 && std::is_same_v<From, Float16>) {
    const hn::Rebind<hwy::float16_t, decltype(d)> half;
    for (; i + kLanes <= count; i += kLanes) {
      const auto packed = hn::LoadU(half, reinterpret_cast<const hwy::float16_t*>(from + i));
      hn::StoreU(hn::PromoteTo(d, packed), d, to + i);
    }
  } else if constexpr (kHasFloat16 && std::is_same_v<To, Float16>) {
    const hn::Rebind<hwy::float16_t, decltype(d)> half;
    for (; i + kLanes <= count; i += kLanes) {
      hn::StoreU(hn::DemoteTo(half, hn::LoadU(d, from + i)), half,
                 reinterpret_cast<hwy::float16_t*>(to + i));
    }
  } else if constexpr (std::is_same_v<From, Bool> && std::is_same_v<To, float>) {
    const hn::Rebind<uint8_t, decltype(d)> bytes;
    const hn::RebindToSigned<decltype(d)> words;
    for (; i + kLanes <= count; i += kLanes) {
      const auto truths = hn::Min(hn::LoadU(bytes, &from[i].byte), hn::Set(bytes, 1));
      hn::StoreU(hn::ConvertTo(d, hn::PromoteTo(words, truths)), d, to + i);
    }
  } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) {
    // Values that an int32 can hold need no test of their own.
    constexpr int64_t kRun = 64;
    for (; i + kRun <= count; i += kRun) {
      auto fit = hn::FirstN(d, kLanes);
      for (int64_t j = i; j < i + kRun; j += kLanes) {
        fit = hn::And(fit, hn::Abs(hn::LoadU(d, from + j)) < hn::Set(d, 0x1p31F));
      }
      if (!hn::AllTrue(d, fit)) break;
      for (int64_t j = 0; j < kRun; ++j) {
        to[i + j] = static_cast<To>(static_cast<int32_t>(from[i + j]));
      }
    }
  }
  return i;
}

template <class From, class To>
HWY_INLINE void convert_run(const From* from, To* to, int64_t count) {
  const int64_t done = convert_vectors(from, to, count);
  convert_each(from + done, to + done, count - done);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define TRIVET_DEFINE_CONVERSIONS(A, B)                                                  \
  void A##_to_##B(const A* from, B* to, int64_t count) { convert_run(from, to, count); } \
  void B##_to_##A(const B* from, A* to, int64_t count) { convert_run(from, to, count); }
// NOLINTEND(bugprone-macro-parentheses)
TRIVET_FOR_EACH_VECTOR_CONVERSION(TRIVET_DEFINE_CONVERSIONS)
#undef TRIVET_DEFINE_CONVERSIONS

// ---- Copies, in unsigned words of the elements' size ----

// Calls `visit(start)` for runs of `size` that cover [0, count). The last may overlap its
// neighbour.
template <class Visit>
HWY_INLINE void cover(int64_t count, int64_t size, const Visit& visit) {
  for (int64_t start = 0; start < count; start += size) visit(std::min(start, count - size));
}

// Lines of adjacent words, a stride apart.
template <class Word>
struct Lines {
  Word* at(int64_t line, int64_t word = 0) const { return data + line * stride + word; }

  Word* data;
  int64_t stride;
};

// Taking even and odd lanes apart once for each bit of a lane's number transposes a square.
template <class Word, int64_t kSide>
HWY_INLINE void transpose_square(Lines<Word> from, Lines<Word> to) {
  const hn::CappedTag<Word, kSide> d;
  hn::Vec<decltype(d)> lines[kSide];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) lines[i] = hn::LoadU(d, from.at(i));
#pragma GCC unroll 4
  for (int64_t bit = 1; bit < kSide; bit *= 2) {
    hn::Vec<decltype(d)> before[kSide];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) before[i] = lines[i];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSide / 2; ++i) {
      lines[i] = hn::ConcatEven(d, before[2 * i + 1], before[2 * i]);
      lines[i + kSide / 2] = hn::ConcatOdd(d, before[2 * i + 1], before[2 * i]);
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) hn::StoreU(lines[i], d, to.at(i));
}

// to[word][line] = from[line][word], in the largest squares that fit.
template <class Word, int64_t kSide = hn::MaxLanes(hn::CappedTag<Word, 16>())>
bool transpose(Lines<Word> from, Lines<Word> to, int64_t lines, int64_t words) {
  if (std::min(lines, words) < kSide) {
    if constexpr (kSide > 4) return transpose<Word, kSide / 2>(from, to, lines, words);
    return false;
  }
  cover(lines, kSide, [&](int64_t line) HWY_ATTR {
    cover(words, kSide, [&](int64_t word) HWY_ATTR {
      transpose_square<Word, kSide>({from.at(line, word), from.stride},
                                    {to.at(word, line), to.stride});
    });
  });
  return true;
}

// Between three planes and pixels of three colours, which are too narrow for squares.
template <class Word>
bool transpose_colours(Lines<Word> from, Lines<Word> to, int64_t lines, int64_t words) {
  const hn::CappedTag<Word, 16> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  if (words == 3 && from.stride == 3 && lines >= kLanes) {
    cover(lines, kLanes, [&](int64_t pixel) HWY_ATTR {
      hn::Vec<decltype(d)> colours[3];
      hn::LoadInterleaved3(d, from.at(pixel), colours[0], colours[1], colours[2]);
      for (int64_t i = 0; i < 3; ++i) hn::StoreU(colours[i], d, to.at(i, pixel));
    });
    return true;
  }
  if (lines == 3 && to.stride == 3 && words >= kLanes) {
    cover(words, kLanes, [&](int64_t pixel) HWY_ATTR {
      hn::StoreInterleaved3(hn::LoadU(d, from.at(0, pixel)), hn::LoadU(d, from.at(1, pixel)),
                            hn::LoadU(d, from.at(2, pixel)), d, to.at(pixel));
    });
    return true;
  }
  return false;
}

// With kRepeats, each line of `to` is filled with the first word of that line of `from`.
template <class Word, bool kRepeats>
bool copy_lines(Lines<Word> from, Lines<Word> to, int64_t lines, int64_t words) {
  const hn::ScalableTag<Word> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  if (words < kLanes) return false;
  for (int64_t line = 0; line < lines; ++line) {
    const auto repeated = hn::Set(d, *from.at(line));
    cover(words, kLanes, [&](int64_t word) HWY_ATTR {
      hn::StoreU(kRepeats ? repeated : hn::LoadU(d, from.at(line, word)), d, to.at(line, word));
    });
  }
  return true;
}

template <class Word>
bool copy_words(const Block& source, const Block& destination) {
  const auto [data, dtype, rows, columns, row_stride, column_stride] = source;
  auto* from = reinterpret_cast<Word*>(data);
  const Lines<Word> to{reinterpret_cast<Word*>(destination.data), destination.row_stride};
  if (column_stride == 0) return copy_lines<Word, true>({from, row_stride}, to, rows, columns);
  if (column_stride == 1) return copy_lines<Word, false>({from, row_stride}, to, rows, columns);
  if (row_stride != 1) return false;
  return transpose<Word>({from, column_stride}, to, columns, rows) ||
         transpose_colours<Word>({from, column_stride}, to, columns, rows);
}

bool copy_in_vectors(const Block& source, const Block& destination) {
  switch (size_of(source.dtype)) {
    case 1: return copy_words<uint8_t>(source, destination);
    case 2: return copy_words<uint16_t>(source, destination);
    case 4: return copy_words<uint32_t>(source, destination);
    default: return copy_words<uint64_t>(source, destination);
  }
}

}  // namespace
}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define TRIVET_DISPATCH_CONVERSION(From, To)                     \
  HWY_EXPORT(From##_to_##To);                                    \
  void vector_convert(const From* from, To* to, int64_t count) { \
    HWY_DYNAMIC_DISPATCH(From##_to_##To)(from, to, count);       \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define TRIVET_DISPATCH_CONVERSIONS(A, B) \
  TRIVET_DISPATCH_CONVERSION(A, B) TRIVET_DISPATCH_CONVERSION(B, A)
TRIVET_FOR_EACH_VECTOR_CONVERSION(TRIVET_DISPATCH_CONVERSIONS)

HWY_EXPORT(copy_in_vectors);
bool vector_copy(const Block& source, const Block& destination) {
  // A long run is memmove's.
  constexpr int64_t kLongestRun = 4096;
  if (source.column_stride == 1 && source.columns * size_of(source.dtype) > kLongestRun) {
    return false;
  }
  if (destination.column_stride == 1) {
    return HWY_DYNAMIC_DISPATCH(copy_in_vectors)(source, destination);
  }
  const auto turned = [](const Block& block) {
    return Block{block.data, block.dtype,         block.columns,
                 block.rows, block.column_stride, block.row_stride};
  };
  return destination.row_stride == 1 &&
         HWY_DYNAMIC_DISPATCH(copy_in_vectors)(turned(source), turned(destination));
}

}  // namespace trivet::cpu
#endif
