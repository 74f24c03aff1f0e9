// One kernel for every small map. A program and its layout are an argument, and each opcode is a
// case of a switch, which calls the same function as a compiled program does.

#include <algorithm>
#include <array>

#include "devices/gpu/kernels.h"
#include "devices/gpu/program_code.h"

namespace trivet::gpu {
namespace {

// Together these fit the 1024 bytes of arguments that every OpenCL device takes.
constexpr size_t kWords = 200;
constexpr int64_t kSlots = 12;
constexpr int64_t kLargestRank = 12;  // which no small call exceeds

// The words are 32 bits each: the number of elements, the rank, the sizes, and then the steps. A
// step is `action << 21 | c << 14 | b << 7 | a`, and its result is the next value. An action is
// `verb * 3 + compute type`. The verbs below Opcode::kLoad are opcodes on the values a, b and c.
constexpr int kOperandBits = 7;
constexpr size_t kMostSteps = 1 << kOperandBits;
enum Verb : int {
  kCastFrom = kComputingOpcodeCount,  // plus a compute type; of value a
  kNarrowTo = kCastFrom + 3,          // plus a dtype; of value a
  kNumber = kNarrowTo + kDTypeCount,  // followed by one word for a float32, or two
  // These are followed by a stride for each dim.
  kCount,    // an int64, which is added to value a
  kLoadAt,   // from slot c, with the dtype b
  kStoreAt,  // likewise, value a
};

constexpr std::array kTypes{DType::kFloat32, DType::kInt64, DType::kFloat64};

int number_of(DType type) {
  return static_cast<int>(std::ranges::find(kTypes, type) - kTypes.begin());
}
int action_of(int verb, DType type) { return verb * 3 + number_of(type); }

constexpr const char* kInterpreter = R"(
  Index position = (Index)GROUP * GROUP_SIZE + THREAD;
  if (position >= words.at[0]) return;
  const int rank = words.at[1];
  Index coordinates[$largest_rank];
  for (int d = 0; d < rank; ++d) {
    coordinates[d] = position % words.at[2 + d];
    position /= words.at[2 + d];
  }
  GLOBAL u8* slots[] = {$slots};
  u64 values[$most_steps];
  values[0] = 0;
  for (int next = 2 + rank, count = 0; next < word_count; ++count) {
    const u32 word = (u32)words.at[next++];
    const u32 action = word >> 21, a = word & 127, b = (word >> 7) & 127, c = (word >> 14) & 127;
    Index at = 0;
    if (action >= $first_strided) {
      for (int d = 0; d < rank; ++d) at += coordinates[d] * words.at[next++];
    }
    u64 result = 0;
    switch (action) {
$cases    }
    values[count] = result;
  }
)";

// A value is kept as the bits of its type.
class CaseWriter {
 public:
  CaseWriter(Source& source, List<DType> types) : source_(source), types_(types) {}

  std::string all_cases() {
    for (const DType type : types_) {
      add_opcodes(type);
      add_conversions(type);
      const bool is_short = type == DType::kFloat32;
      add(kNumber, type,
          is_short ? "result = (u32)words.at[next++]"
                   : "result = (u32)words.at[next] | (u64)words.at[next + 1] << 32; next += 2");
      add_result(kLoadAt, type, source_.load(type) + "(slots[c], b, at)");
      add(kStoreAt, type,
          fmt::format("{}(slots[c], b, at, {})", source_.store(type), value('a', type)));
    }
    add(kCount, DType::kInt64, "result = values[a] + (i64)at");
    return cases_;
  }

 private:
  static std::string value(char operand, DType type) {
    if (type == DType::kInt64) return fmt::format("(i64)values[{}]", operand);
    return fmt::format("{}_of_bits((u{})values[{}])", type_name(type), 8 * size_of(type), operand);
  }

  void add(int verb, DType type, std::string_view statement) {
    cases_ += fmt::format("      case {}: {}; break;\n", action_of(verb, type), statement);
  }
  void add_result(int verb, DType type, std::string_view result) {
    add(verb, type,
        type == DType::kInt64 ? fmt::format("result = (u64){}", result)
                              : fmt::format("result = bits_of_{}({})", type_name(type), result));
  }

  void add_opcodes(DType type) {
    const OpcodeDomain excluded =
        is_floating(type) ? OpcodeDomain::kInteger : OpcodeDomain::kFloating;
    for (int verb = 0; verb < kComputingOpcodeCount; ++verb) {
      const auto opcode = static_cast<Opcode>(verb);
      if (info(opcode).domain == excluded) continue;
      std::string call = source_.operation(opcode, type) + "(" + value('a', type);
      for (int i = 1; i < info(opcode).operands; ++i) call += ", " + value("abc"[i], type);
      add_result(verb, type, call + ")");
    }
  }

  void add_conversions(DType type) {
    for (const DType from : types_) {
      add_result(kCastFrom + number_of(from), type,
                 fmt::format("{}({})", source_.conversion(from, type), value('a', from)));
    }
    for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
      const auto narrow = static_cast<DType>(i);
      if (compute_dtype(narrow) != type) continue;
      add_result(kNarrowTo + i, type,
                 fmt::format("{}({}({}))", source_.conversion(narrow, type),
                             source_.conversion(type, narrow), value('a', type)));
    }
  }

  Source& source_;
  List<DType> types_;
  std::string cases_;
};

class Encoding {
 public:
  explicit Encoding(const MapCall& call)
      : call_(call), code_(*call.program, call.inputs, call.outputs) {
    const Shape& sizes = call.outputs[0].sizes;
    nest_ = Nest::following(code_.first_output(), sizes, code_.strides(std::ssize(sizes)));
    words = {nest_.count(), nest_.rank()};
    words.append(nest_.sizes.begin(), nest_.sizes.end());
    for (const Instruction& instruction : call.program->instructions) {
      values_.push_back(encode(instruction));
    }
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const uint16_t result = call.program->outputs[i];
      access(kStoreAt, call.program->instructions[result].type, values_[result], call.outputs[i],
             code_.first_output() + i);
    }
  }

  bool fits() const {
    return words.size() <= kWords && std::ssize(slots) <= kSlots && steps_ <= kMostSteps &&
           nest_.rank() <= kLargestRank && is_narrow_;
  }

  SmallVector<int64_t, kWords> words;
  SmallVector<const Operand*, kSlots> slots;

 private:
  size_t encode(const Instruction& instruction) {
    const auto& [opcode, type, operands] = instruction;
    switch (opcode) {
      case Opcode::kConstant: return number(call_.program->constants[operands[0]], type);
      case Opcode::kLoad: return load(operands[0], type);
      case Opcode::kNarrow: return step(kNarrowTo + operands[1], type, values_[operands[0]]);
      case Opcode::kCast:
        return step(kCastFrom + number_of(call_.program->instructions[operands[0]].type), type,
                    values_[operands[0]]);
      default: {
        std::array<size_t, 3> read{};
        for (int i = 0; i < info(opcode).operands; ++i) read[i] = values_[operands[i]];
        return step(static_cast<int>(opcode), type, read[0], read[1], read[2]);
      }
    }
  }

  size_t load(size_t input, DType type) {
    const auto& [kind, operand, scalar] = call_.inputs[input];
    if (kind == MapInput::Kind::kScalar) return number(scalar, type);
    const size_t stream = code_.stream_of(input);
    if (kind == MapInput::Kind::kMemory) return access(kLoadAt, type, 0, operand, stream);
    const size_t count = step(kCount, DType::kInt64, number(operand.offset, DType::kInt64));
    add_strides(operand, stream);
    return step(kCastFrom + number_of(DType::kInt64), type, count);
  }

  size_t number(const Scalar& value, DType type) {
    const size_t result = step(kNumber, type, 0);
    const int64_t bits = bits_of(value, type);
    words.push_back(bits);
    if (size_of(type) == 8) words.push_back(bits >> 32);
    return result;
  }

  size_t access(Verb verb, DType type, size_t value, const Operand& operand, size_t stream) {
    const size_t result = step(verb, type, value, static_cast<size_t>(operand.dtype), slots.size());
    slots.push_back(&operand);
    add_strides(operand, stream);
    return result;
  }

  void add_strides(const Operand& operand, size_t stream) {
    words.append(nest_.strides[stream].begin(), nest_.strides[stream].end());
    is_narrow_ = is_narrow_ && has_narrow_offsets(operand);
  }

  size_t step(int verb, DType type, size_t a, size_t b = 0, size_t c = 0) {
    size_t word = action_of(verb, type);
    for (const size_t operand : {c, b, a}) word = word << kOperandBits | operand;
    words.push_back(static_cast<int64_t>(word));
    return steps_++;
  }

  const MapCall& call_;
  ProgramCode code_;
  Nest nest_;
  SmallVector<size_t, kMostSteps> values_;  // of each instruction
  size_t steps_ = 0;
  bool is_narrow_ = true;
};

}  // namespace

bool try_interpreting(Context& context, const MapCall& call) {
  Encoding encoding(call);
  if (!encoding.fits()) return false;
  // Most programs never wait for the compilation of the float64 functions.
  const bool uses_float64 =
      std::ranges::count(call.program->instructions, DType::kFloat64, &Instruction::type) > 0;
  Launch launch(context, "interpret");
  launch.distinguish(&uses_float64, sizeof uses_float64);
  for (int64_t i = 0; i < kSlots; ++i) {
    launch.bytes({"slot", i}, *encoding.slots[i < std::ssize(encoding.slots) ? i : 0]);
  }
  launch.index("word_count", std::ssize(encoding.words));
  encoding.words.resize(kWords, 0);
  launch.indices("words", encoding.words);
  launch.run(ceil_div(encoding.words[0], context.capabilities().group_size), [&](Source& source) {
    std::string slots;
    for (int i = 0; i < kSlots; ++i) slots += fmt::format("slot{}, ", i);
    CaseWriter writer(source, List<DType>(kTypes).first(uses_float64 ? 3 : 2));
    return substitute(kInterpreter,
                      {{"largest_rank", std::to_string(kLargestRank)},
                       {"most_steps", std::to_string(kMostSteps)},
                       {"first_strided", std::to_string(action_of(kCount, kTypes[0]))},
                       {"slots", slots},
                       {"cases", writer.all_cases()}});
  });
  return true;
}

}  // namespace trivet::gpu
