#include "devices/gpu/program_code.h"

#include <algorithm>

namespace trivet::gpu {
namespace {

constexpr size_t kNoStream = SIZE_MAX;
// A longer program does not wait for memory, and each lane is another copy of it to compile.
constexpr size_t kLongestPackedProgram = 128;

}  // namespace

ProgramCode::ProgramCode(const Program& program, List<MapInput> inputs, List<Operand> outputs)
    : program_(program),
      inputs_(inputs),
      output_count_(outputs.size()),
      input_streams_(inputs.size(), kNoStream) {
  for (const Instruction& instruction : program.instructions) {
    if (instruction.opcode != Opcode::kLoad) continue;
    const size_t input = instruction.operands[0];
    if (inputs[input].kind == MapInput::Kind::kScalar || stream_of(input) != kNoStream) continue;
    input_streams_[input] = streams_.size();
    streams_.push_back(&inputs[input].operand);
  }
  for (const Operand& output : outputs) streams_.push_back(&output);
}

SmallVector<Shape, 4> ProgramCode::strides(int64_t rank) const {
  SmallVector<Shape, 4> all;
  for (const Operand* stream : streams_) {
    all.push_back(broadcast_strides(stream->sizes, stream->strides, rank));
  }
  return all;
}

size_t ProgramCode::largest_stream() const {
  const auto bytes = [](const Operand* stream) {
    int64_t count = stream->defined() ? size_of(stream->dtype) : 0;
    for (int64_t dim = 0; dim < stream->rank(); ++dim) {
      if (stream->strides[dim] != 0) count *= stream->sizes[dim];
    }
    return count;
  };
  return streams_.empty() ? 0 : std::ranges::max_element(streams_, {}, bytes) - streams_.begin();
}

int ProgramCode::best_lanes(IntList lane_strides) const {
  int64_t widest = 0;
  for (size_t i = 0; i < streams_.size(); ++i) {
    if (!streams_[i]->defined() || lane_strides[i] != 1) continue;
    widest = std::max(widest, size_of(streams_[i]->dtype));
  }
  if (widest == 0 || program_.instructions.size() > kLongestPackedProgram) return 1;
  return widest <= 2 ? 8 : 4;
}

void ProgramCode::add_arguments(Launch& launch, int lanes, IntList lane_strides,
                                List<const Nest*> nests) {
  lanes_ = lanes;
  lane_strides_ = lanes == 1 ? Shape(streams_.size(), 0) : Shape(lane_strides);
  launch.constant("LANES", lanes);
  bool is_aligned = true;
  for (int64_t i = 0; i < std::ssize(streams_); ++i) {
    const Operand& stream = *streams_[i];
    const int64_t stride = lane_strides_[i];
    launch.index({"lane_stride", i}, stride, /*is_constant=*/stride == 0 || stride == 1);
    if (!stream.defined()) {
      launch.number({"start", i}, stream.offset, DType::kInt64);
      launch.reach(span_of(stream));
      continue;
    }
    launch.array({"stream", i}, stream);
    if (!is_packed(i)) continue;
    auto bits = reinterpret_cast<int64_t>(stream.data());
    for (const Nest* nest : nests) {
      for (const int64_t step : nest->strides[i]) bits |= step * size_of(stream.dtype);
    }
    is_aligned = is_aligned && bits % pack_alignment(stream.dtype, lanes) == 0;
  }
  launch.index("is_aligned", is_aligned ? 1 : 0);

  const std::vector<Instruction>& code = program_.instructions;
  static_assert(std::has_unique_object_representations_v<Instruction>);
  launch.distinguish(code.data(), code.size() * sizeof(Instruction));
  launch.distinguish(program_.outputs.data(), program_.outputs.size() * sizeof(uint16_t));
  for (int64_t i = 0; i < std::ssize(code); ++i) {
    const auto& [opcode, type, operands] = code[i];
    if (opcode == Opcode::kConstant) {
      const int64_t bits = bits_of(program_.constants[operands[0]], type);
      launch.distinguish(&bits, sizeof bits);
    } else if (opcode == Opcode::kLoad && stream_of(operands[0]) == kNoStream) {
      launch.number({"scalar", i}, inputs_[operands[0]].scalar, type);
    }
  }
}

std::string ProgramCode::statements(Source& source, std::string_view consume) const {
  std::string text = "  const bool is_whole = is_aligned && lane_count == LANES;\n";
  for (size_t i = 0; i < streams_.size(); ++i) {
    if (!streams_[i]->defined()) continue;
    text += fmt::format("  {} pack{};\n", source.pack(streams_[i]->dtype, lanes_), i);
  }
  text += transfers(source, 0, first_output(), /*stores=*/false);
  text += "  UNROLL for (int lane = 0; lane < LANES; ++lane) {\n";
  const std::vector<Instruction>& code = program_.instructions;
  for (size_t i = 0; i < code.size(); ++i) {
    text +=
        fmt::format("    const {} v{} = {};\n", type_name(code[i].type), i, expression(source, i));
  }
  for (size_t i = first_output(); i < streams_.size(); ++i) {
    const uint16_t result = program_.outputs[i - first_output()];
    text += fmt::format("    pack{}.lane[lane] = {}(v{});\n", i,
                        source.conversion(code[result].type, streams_[i]->dtype), result);
  }
  text += consume;
  return text + "  }\n" + transfers(source, first_output(), streams_.size(), /*stores=*/true);
}

bool ProgramCode::is_packed(size_t stream) const {
  return streams_[stream]->defined() && lane_strides_[stream] == 1;
}

std::string ProgramCode::expression(Source& source, size_t instruction) const {
  const auto& [opcode, type, operands] = program_.instructions[instruction];
  const auto converted = [&, to = type](DType from, const std::string& value) {
    return from == to ? value : fmt::format("{}({})", source.conversion(from, to), value);
  };
  const std::string first = fmt::format("v{}", operands[0]);
  switch (opcode) {
    case Opcode::kConstant: return literal(program_.constants[operands[0]], type);
    case Opcode::kCast: return converted(program_.instructions[operands[0]].type, first);
    case Opcode::kNarrow: {
      const auto narrow = static_cast<DType>(operands[1]);
      return converted(narrow, fmt::format("{}({})", source.conversion(type, narrow), first));
    }
    case Opcode::kLoad: {
      const size_t i = stream_of(operands[0]);
      if (i == kNoStream) return fmt::format("scalar{}", instruction);
      if (streams_[i]->defined()) {
        return converted(streams_[i]->dtype, fmt::format("pack{}.lane[lane]", i));
      }
      return converted(DType::kInt64,
                       fmt::format("start{0} + at[{0}] + (i64)lane * lane_stride{0}", i));
    }
    default: {
      std::string call = source.operation(opcode, type) + "(" + first;
      for (int i = 1; i < info(opcode).operands; ++i) call += fmt::format(", v{}", operands[i]);
      return call + ")";
    }
  }
}

// One branch moves all packs, so that their loads are in flight together. A lane that does not
// exist repeats the first.
std::string ProgramCode::transfers(Source& source, size_t first, size_t end, bool stores) const {
  const char* by_vector = stores ? "*(GLOBAL $pack*)(stream$i + at[$i]) = pack$i;"
                                 : "pack$i = *(GLOBAL $pack*)(stream$i + at[$i]);";
  const char* by_lane =
      stores
          ? "if (lane < lane_count) stream$i[at[$i] + lane * lane_stride$i] = pack$i.lane[lane];"
          : "pack$i.lane[lane] = stream$i[at[$i] + (lane < lane_count ? lane : 0) * lane_stride$i];";
  std::string whole;
  std::string partial;
  std::string strided;
  for (size_t i = first; i < end; ++i) {
    if (!streams_[i]->defined()) continue;
    const auto line = [&](const char* text) {
      const std::string pack = source.pack(streams_[i]->dtype, lanes_);
      return "    " + substitute(text, {{"i", std::to_string(i)}, {"pack", pack}}) + "\n";
    };
    if (is_packed(i)) whole += line(by_vector);
    (is_packed(i) ? partial : strided) += line(by_lane);
  }
  const std::string loop = "UNROLL for (int lane = 0; lane < LANES; ++lane) {\n";
  std::string text;
  if (!whole.empty()) text = "  if (is_whole) {\n" + whole + "  } else " + loop + partial + "  }\n";
  return strided.empty() ? text : text + "  " + loop + strided + "  }\n";
}

}  // namespace trivet::gpu
