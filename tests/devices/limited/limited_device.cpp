// A back end for tests: two devices with the limits that a test sets, which run the CPU's kernels.
// tests/limited_device.py describes the settings.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>

#include "devices/cpu/kernels.h"
#include "kernel/device.h"
#include "kernel/formula.h"
#include "kernel/legalizer/rewrites.h"
#include "tensor/operand_views.h"

namespace trivet {
namespace {

struct Settings {
  DeviceLimits limits;
  bool is_hidden = false;   // the table is not published, and shows only in refusals
  bool is_vague = false;    // refusals do not tell which limit
  std::string faulty_kind;  // of call; as on a card, the fault shows at each later wait
  // Planted mistakes: an opcode that runs as another, and a factor on a kind of call's results.
  std::map<std::string, std::string, std::less<>> wrong;
};
Settings settings;
std::map<std::string, int64_t, std::less<>> seen;
bool is_shut_down = false;

// Turns a host address into one that faults, and back.
std::byte* disguised(void* address) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(address) ^ uintptr_t{1} << 55);
}

void enter() {
  if (is_shut_down) std::abort();
}

void note_most(const char* what, int64_t value) { seen[what] = std::max(seen[what], value); }

Opcode opcode_named(std::string_view name) {
  auto opcode = Opcode::kNeg;
  while (info(opcode).name != name) opcode = static_cast<Opcode>(static_cast<int>(opcode) + 1);
  return opcode;
}

void run_with_mistakes(Call& call) {
  Program program;
  if (const legalizer::ProgramParts parts{call}; parts && !settings.wrong.empty()) {
    program = *std::exchange(*parts.program, &program);
    for (Instruction& instruction : program.instructions) {
      const auto other = settings.wrong.find(info(instruction.opcode).name);
      if (other != settings.wrong.end()) instruction.opcode = opcode_named(other->second);
    }
  }
  device_for(kCpu).run(call);
  const auto factor = settings.wrong.find(kind_name(call));
  if (factor == settings.wrong.end()) return;
  const Operand result = *CallOperands(call).outputs[0];
  const Formula scale = formula_of([](Value x, Value by) { return x * by; });
  cpu::run(MapCall{&scale.program(result.dtype), {result, std::stod(factor->second)}, {result}});
}

class LimitedDevice final : public Device, public Allocator {
 public:
  Allocator& allocator() override { return *this; }
  void* allocate(int64_t bytes) override {
    enter();
    void* memory = ::operator new(bytes, kAlignment);
    return disguised(std::memset(memory, 0xff, bytes));  // NaN, until it is written
  }
  void free(void* data, int64_t /*bytes*/) noexcept override {
    enter();
    ::operator delete(disguised(data), kAlignment);
  }

  const DeviceLimits* limits() const override {
    return settings.is_hidden ? nullptr : &settings.limits;
  }

  std::optional<Refusal> run(const Call& given) override {
    enter();
    Call call = given;
    const CallOperands operands(call);
    std::optional<Refusal> refusal = legalizer::check_limits(&settings.limits, call, operands);
    if (std::ssize(operands.inputs) > settings.limits.of(call).inputs) {
      refusal = {Limit::kOperandCount,
                 fmt::format("{} inputs are too many", operands.inputs.size())};
    }
    if (refusal) {
      ++seen["refusals"];
      if (settings.is_vague) refusal->limit = Limit::kUnknown;
      return refusal;
    }
    ++seen["calls"];
    ++seen[kind_name(call)];
    note_most("inputs", std::ssize(operands.inputs));
    note_most("outputs", std::ssize(operands.outputs));
    std::map<Storage*, Ref<Storage>> on_host;
    for (Operand* operand : legalizer::all_operands(call)) {
      note_most("rank", operand->rank());
      note_most("extent", without_repeats(*operand).numel());
      Storage& storage = *operand->storage;
      Ref<Storage>& borrowed = on_host[&storage];
      if (!borrowed) {
        borrowed = Ref<Storage>::make(disguised(storage.data()), storage.bytes(), operand->storage);
      }
      operand->storage = borrowed;
    }
    run_with_mistakes(call);
    return std::nullopt;
  }

  void synchronize() override {
    TRIVET_CHECK(!seen.contains(settings.faulty_kind), "the device has faulted");
  }

  void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) override {
    enter();
    std::memcpy(disguised(destination.data()) + start, source, bytes);
  }
  void download(Storage& source, int64_t start, int64_t bytes, void* destination) override {
    enter();
    synchronize();
    std::memcpy(destination, disguised(source.data()) + start, bytes);
  }

 private:
  static constexpr std::align_val_t kAlignment{64};
};

class LimitedBackend final : public Backend {
 public:
  int device_count() override { return 2; }
  Device& open(int /*index*/) override { return *new LimitedDevice; }
  void shut_down() noexcept override {
    enter();
    is_shut_down = true;
    if (std::getenv("LIMITED_DEVICE_REPORTS_EXIT") != nullptr) std::puts("shut down");
  }
};

// The members of an enum whose names are in a list such as "float32,int64".
template <class Set, class Enum>
Set named(const std::string& list, int count, const char* (*name_of)(Enum)) {
  Set set{};
  for (int i = 0; i < count; ++i) {
    const auto member = static_cast<Enum>(i);
    if (fmt::format(",{},", list).find(fmt::format(",{},", name_of(member))) != std::string::npos) {
      set = set | Set{member};
    }
  }
  return set;
}

void set_field(CallLimits& row, const std::string& field, const std::string& value) {
  if (field == "dtypes") {
    row.dtypes = named<DTypeSet, DType>(value, kDTypeCount, [](DType x) { return info(x).name; });
  } else if (field == "reducers") {
    row.reducers = named<ReducerSet, Reducer>(value, 4, [](Reducer x) {
      return std::array{"sum", "product", "max", "min"}[static_cast<int>(x)];
    });
  } else if (field == "strides") {
    row.strides = value == "forward" ? Strides::kForward : Strides::kContiguous;
  } else if (field == "has_kernel" || field == "takes_empty") {
    (field == "has_kernel" ? row.has_kernel : row.takes_empty) = value == "True";
  } else {
    const std::map<std::string, int64_t*> numbers{{"inputs", &row.inputs},
                                                  {"outputs", &row.outputs},
                                                  {"rank", &row.rank},
                                                  {"extent", &row.extent},
                                                  {"size", &row.window.size},
                                                  {"area", &row.window.area},
                                                  {"stride", &row.window.stride},
                                                  {"padding", &row.window.padding},
                                                  {"dilation", &row.window.dilation}};
    *numbers.at(field) = std::stoll(value);
  }
}

// One line a setting: a row's number, "copy" or "opcodes"; then a field; then its value.
void configure(const char* text) {
  settings = {};
  seen.clear();
  DeviceLimits& limits = settings.limits;
  std::istringstream lines(text);
  for (std::string row, field, value; lines >> row >> field >> value;) {
    if (row == "refusals") {
      (field == "hidden" ? settings.is_hidden : settings.is_vague) = value == "True";
    } else if (row == "faults") {
      settings.faulty_kind = value;
    } else if (row == "wrong") {
      settings.wrong[field] = value;
    } else if (row == "opcodes") {
      OpcodeSet& opcodes = field == "float32"   ? limits.float32_opcodes
                           : field == "float64" ? limits.float64_opcodes
                                                : limits.int64_opcodes;
      opcodes = named<OpcodeSet, Opcode>(value, kComputingOpcodeCount,
                                         [](Opcode x) { return info(x).name; });
    } else {
      set_field(row == "copy" ? limits.copy : limits.calls.at(std::stoul(row)), field, value);
    }
  }
}

}  // namespace

extern "C" {
Backend* trivet_open_backend() {
  TRIVET_CHECK(std::getenv("LIMITED_DEVICE_HAS_NO_DRIVER") == nullptr, "install the driver");
  if (const char* text = std::getenv("LIMITED_DEVICE_SETTINGS")) configure(text);
  return new LimitedBackend;
}
void limited_device_configure(const char* text) { configure(text); }
int64_t limited_device_seen(const char* what) { return seen[what]; }
}

}  // namespace trivet
