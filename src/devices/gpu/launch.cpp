#include "devices/gpu/launch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

namespace trivet::gpu {
namespace {

constexpr int64_t kMostSmallElements = 4096;
// Leaves room for a loop's last step, which goes beyond its end.
constexpr int64_t kNarrowReach = INT32_MAX - (1 << 20);

constexpr const char* kIndexFunctions = R"(
FUNCTION Index lesser(Index a, Index b) { return a < b ? a : b; }
FUNCTION Index greater(Index a, Index b) { return a > b ? a : b; }
// A GPU has no instruction that divides integers.
FUNCTION Index quotient(Index a, Index divisor, Index magic, Index shift) {
  if (sizeof(Index) == 8) return a / divisor;
  return (Index)((high_product((u32)a, (u32)magic) + (u32)a) >> shift);
}
#define LOCATE(nest, position, at) \
  Index at[nest##_operands];       \
  locate_##nest(&nest, position, at)
)";

constexpr const char* kNestDefinition = R"(
typedef struct {
  Index size[$rank], magic[$rank], shift[$rank], stride[$operands][$rank];
} Nest_$name;
#define $count $operands
FUNCTION void locate_$name(const Nest_$name* nest, Index position, Index* at) {
  UNROLL for (int i = 0; i < $operands; ++i) at[i] = 0;
  UNROLL for (int d = 0; d < $rank; ++d) {
    const Index rest =
        d + 1 < $rank ? quotient(position, nest->size[d], nest->magic[d], nest->shift[d]) : 0;
    const Index coordinate = position - rest * nest->size[d];
    UNROLL for (int i = 0; i < $operands; ++i) at[i] += coordinate * nest->stride[i][d];
    position = rest;
  }
}
)";

constexpr const char* kTeamsOpening = R"(
  const Index member = (THREAD >> member_shift) & (team_size - 1);
  const Index member_stride = (Index)1 << member_shift;
  const Index piece = GROUP % pieces;
  const Index slot = GROUP / pieces * teams + ((THREAD >> team_shift) & (teams - 1));
  const bool has_row = slot < row_count;
  const Index row = has_row ? slot : 0;
  const Index begin = piece * piece_length;
  const Index end = has_row ? begin + lesser(piece_length, row_length - begin) : begin;
)";

constexpr const char* kPositionOpening = R"(
  const Index position = (Index)GROUP * GROUP_SIZE + THREAD;
  if (position >= position_count) return;
  LOCATE(positions, position, at);
)";

int shift_of(int64_t divisor) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor - 1)));
}

// Granlund and Montgomery's multiplier, for dividends below 2^31.
int64_t magic_of(int64_t divisor) {
  if (divisor > INT32_MAX) return 0;
  return (((int64_t{1} << shift_of(divisor)) - divisor) << 32) / divisor + 1;
}

std::string to_string(Name name) {
  return name.number < 0 ? name.stem : name.stem + std::to_string(name.number);
}

}  // namespace

int64_t span_of(const Operand& operand) {
  const auto [first, end] = operand.extent();
  return end - first;
}

bool has_narrow_offsets(const Operand& operand) { return span_of(operand) <= kNarrowReach; }

int64_t bits_of(const Scalar& value, DType type) {
  if (type == DType::kInt64) return value.to_int();
  if (type == DType::kFloat64) return std::bit_cast<int64_t>(value.to_double());
  return std::bit_cast<uint32_t>(static_cast<float>(value.to_double()));
}

Context::Context(Driver& its_driver, DeviceId its_device)
    : driver(its_driver), device(its_device), kernels(its_driver) {
  const char* interprets = std::getenv("TRIVET_GPU_INTERPRET");
  const bool is_off = interprets != nullptr && std::string_view(interprets) == "0";
  most_small_elements = is_off ? 0 : kMostSmallElements;
}

Launch::Launch(Context& context, const char* kernel_name)
    : context_(context), kernel_name_(kernel_name) {
  key_.reserve(1024);
  parameters_.reserve(32);
  words_.reserve(256);
  key_ += kernel_name;
}

void Launch::array(Name name, const Operand& operand) {
  reach(span_of(operand));
  add(name, Kind::kAddress, static_cast<int64_t>(operand.dtype),
      {reinterpret_cast<int64_t>(operand.data())});
}

void Launch::bytes(Name name, const Operand& operand) {
  reach(span_of(operand));
  add(name, Kind::kAddress, static_cast<int64_t>(DType::kUInt8),
      {reinterpret_cast<int64_t>(operand.data())});
}

void Launch::index(Name name, int64_t value, bool is_constant) {
  if (is_constant) return add(name, Kind::kConstant, value, {});
  reach(std::abs(value));
  add(name, Kind::kIndex, 0, {value});
}

void Launch::indices(Name name, IntList values) { add(name, Kind::kIndices, 0, values); }

void Launch::number(Name name, const Scalar& value, DType type) {
  add(name, Kind::kNumber, static_cast<int64_t>(type), {bits_of(value, type)});
}

void Launch::type(Name name, DType dtype) { add(name, Kind::kType, static_cast<int>(dtype), {}); }

void Launch::nest(Name name, const Nest& nest) {
  SmallVector<int64_t, 64> words(nest.sizes.begin(), nest.sizes.end());
  for (const int64_t size : nest.sizes) words.push_back(magic_of(size));
  for (const int64_t size : nest.sizes) words.push_back(shift_of(size));
  for (const Shape& strides : nest.strides) words.append(strides.begin(), strides.end());
  reach(nest.count());
  add(name, Kind::kNest, nest.rank(), words);
}

void Launch::teams(const Teams& teams) {
  index("row_count", teams.rows);
  index("row_length", teams.length);
  index("pieces", teams.pieces);
  index("piece_length", teams.piece_length);
  index("teams", teams.per_group);
  index("team_size", teams.size);
  index("team_shift", teams.member_stride == 1 ? shift_of(teams.size) : 0);
  index("member_shift", shift_of(teams.member_stride));
  opening_ = kTeamsOpening;
}

void Launch::distinguish(const void* bytes, size_t size) {
  key_.append(reinterpret_cast<const char*>(&size), sizeof size);
  key_.append(static_cast<const char*>(bytes), size);
}

void Launch::run(int64_t groups, Body body) {
  TRIVET_CHECK(groups <= INT32_MAX, "a GPU runs at most {} work-groups at once, got {}", INT32_MAX,
               groups);
  const bool is_wide = std::max(reach_, groups * context_.capabilities().group_size) > kNarrowReach;
  const std::vector<Argument> arguments = take_arguments(is_wide);
  key_ += static_cast<char>(is_wide);
  context_.kernels.find(key_, [&] { return write(is_wide, body); }).launch(groups, arguments);
}

void Launch::run_over(const Nest& positions, Body body) {
  nest("positions", positions);
  index("position_count", positions.count());
  opening_ = kPositionOpening;
  run(ceil_div(positions.count(), context_.capabilities().group_size), body);
}

void Launch::add(Name name, Kind kind, int64_t detail, IntList words) {
  parameters_.push_back({name, kind, detail, words_.size(), words.size()});
  words_.insert(words_.end(), words.begin(), words.end());
  // Equal literals at two addresses would cost a second visit to the disk, no more.
  const std::array<int64_t, 3> identity{
      reinterpret_cast<int64_t>(name.stem), detail,
      (name.number * 0x10000 + std::ssize(words)) * 0x100 + static_cast<int64_t>(kind)};
  key_.append(reinterpret_cast<const char*>(identity.data()), sizeof identity);
}

// Narrows the words where they lie.
std::vector<Argument> Launch::take_arguments(bool is_wide) {
  const Capabilities& capabilities = context_.capabilities();
  std::vector<Argument> arguments;
  arguments.reserve(parameters_.size());
  TooManyArguments total;
  for (const auto& [name, kind, detail, first, count] : parameters_) {
    if (count == 0) continue;
    const bool is_address = kind == Kind::kAddress;
    size_t size = is_wide || is_address ? 8 : 4;
    if (kind == Kind::kNumber) size = size_of(static_cast<DType>(detail));
    auto* bytes = reinterpret_cast<std::byte*>(&words_[first]);
    for (size_t i = 1; size == 4 && i < count; ++i) std::memcpy(bytes + 4 * i, bytes + 8 * i, 4);
    arguments.push_back({{bytes, count * size}, is_address});

    const bool is_pair = is_address && capabilities.dialect == Dialect::kOpenCl;
    const auto unit = static_cast<int64_t>(size);
    total.bytes = round_up(total.bytes, unit) + unit * static_cast<int64_t>(is_pair ? 2 : count);
    total.addresses += is_address ? 1 : 0;
  }
  if (total.bytes > capabilities.argument_bytes) throw TooManyArguments(total);
  return arguments;
}

std::string Launch::write(bool is_wide, Body body) const {
  Source source(context_.capabilities().has_float64);
  std::string signature;
  std::string locals;
  for (const auto& [given, kind, detail, first, count] : parameters_) {
    const std::string name = to_string(given);
    const auto type = [dtype = static_cast<DType>(detail)] { return type_name(dtype); };
    const auto declare = [&](std::string_view text) {
      signature += fmt::format("{}\n    {}", signature.empty() ? "" : ",", text);
    };
    switch (kind) {
      case Kind::kAddress:
        declare(fmt::format("ADDRESS_PARAMETER({})", name));
        locals += fmt::format("  GLOBAL {0}* {1} = (GLOBAL {0}*)ADDRESS({1});\n", type(), name);
        break;
      case Kind::kIndex: declare("Index " + name); break;
      case Kind::kConstant: locals += fmt::format("  enum {{ {} = {} }};\n", name, detail); break;
      case Kind::kNumber: declare(fmt::format("{} {}", type(), name)); break;
      case Kind::kType: source.define(name, fmt::format("typedef {} $name;\n", type())); break;
      case Kind::kIndices:
        declare(source.define(fmt::format("Indices{}", count),
                              fmt::format("typedef struct {{ Index at[{}]; }} $name;\n", count)) +
                " " + name);
        break;
      case Kind::kNest:
        source.define(
            name, substitute(kNestDefinition, {{"rank", std::to_string(detail)},
                                               {"count", name + "_operands"},
                                               {"operands", std::to_string(count / detail - 3)}}));
        declare(fmt::format("Nest_{0} {0}", name));
        break;
    }
  }
  const std::string statements = body(source);
  return fmt::format(
      "\n// {}\n#define GROUP_SIZE {}\ntypedef {} Index;{}{}\nKERNEL(GROUP_SIZE) {}({}) {{\n{}{}{}}}\n",
      kernel_name_, context_.capabilities().group_size, is_wide ? "i64" : "i32", kIndexFunctions,
      source.definitions(), kEntryPoint, signature, locals, opening_, statements);
}

}  // namespace trivet::gpu
