#pragma once

// What a device can run, as data. The defaults allow everything, so a table names only its limits.

#include <array>
#include <bitset>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>

#include "kernel/call.h"

namespace trivet {

// The kinds of thing that can stand between a call and a device.
enum class Limit : uint8_t {
  kKind,  // it has no kernel for this kind of call
  kEmpty,
  kOperandCount,
  kRank,
  kExtent,
  kStrides,
  kDType,
  kOpcode,
  kAttribute,
  kUnknown,  // a driver refused the call and did not say why
};

// Why a device does not take a call.
struct Refusal {
  Limit limit;
  std::string reason;  // the rule and the values, such as "at most 63 inputs, got 128"
};

template <class Enum, int kCount>
class EnumSet {
 public:
  EnumSet(std::initializer_list<Enum> members) {
    for (const Enum member : members) bits_.set(static_cast<size_t>(member));
  }
  static EnumSet all() { return EnumSet(std::bitset<kCount>().set()); }

  bool contains(Enum member) const { return bits_.test(static_cast<size_t>(member)); }
  bool empty() const { return bits_.none(); }
  EnumSet operator|(const EnumSet& other) const { return EnumSet(bits_ | other.bits_); }
  EnumSet operator-(const EnumSet& other) const { return EnumSet(bits_ & ~other.bits_); }

 private:
  explicit EnumSet(std::bitset<kCount> bits) : bits_(bits) {}

  std::bitset<kCount> bits_;
};

using DTypeSet = EnumSet<DType, kDTypeCount>;
using OpcodeSet = EnumSet<Opcode, kComputingOpcodeCount>;
using ReducerSet = EnumSet<Reducer, 4>;

inline constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

enum class Strides : uint8_t {
  kAny,
  kForward,     // none is negative
  kContiguous,  // but for the flat form of a gather or a scatter; see docs/devices.md
};

// For each spatial dim of a convolution's or a pool's window.
struct WindowLimits {
  int64_t size = kUnlimited;
  int64_t area = kUnlimited;  // the product of the sizes
  int64_t stride = kUnlimited;
  int64_t padding = kUnlimited;
  int64_t dilation = kUnlimited;
};

// The limits of one kind of call.
struct CallLimits {
  bool has_kernel = true;
  bool takes_empty = true;       // operands without elements; some output always has elements
  int64_t inputs = kUnlimited;   // in memory: scalars and counters are free
  int64_t outputs = kUnlimited;  // of a map or a reduction
  int64_t rank = kUnlimited;
  int64_t extent = kUnlimited;  // the elements of one operand, and so also the size of one dim
  Strides strides = Strides::kAny;
  // Of the operands in memory, except for indices and for an attention's mask of bools.
  DTypeSet dtypes = DTypeSet::all();
  ReducerSet reducers = ReducerSet::all();
  WindowLimits window;
};

struct DeviceLimits {
  // The row of a kind of call, as in `limits.of<ConcatCall>().inputs = 63`.
  template <class Kind>
  CallLimits& of() {
    return calls[Call(std::in_place_type<Kind>).index()];
  }
  // The row that governs this call, which for some maps is `copy`.
  const CallLimits& of(const Call& call) const;
  // For float32, float64 or int64.
  const OpcodeSet& opcodes(DType type) const;

  std::array<CallLimits, std::variant_size_v<Call>> calls;
  // The maps for which `is_copy` holds. Every rewrite is built on them, so allow all that you can.
  CallLimits copy;
  // What a program may compute in each type. With an empty set it may not use that type at all.
  OpcodeSet float32_opcodes = OpcodeSet::all();
  OpcodeSet float64_opcodes = OpcodeSet::all();
  OpcodeSet int64_opcodes = OpcodeSet::all();
};

// Whether a map only stores its one input, which is in memory or a scalar, in its one output.
bool is_copy(const MapCall& call);

}  // namespace trivet
