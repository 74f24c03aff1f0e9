// The smallest useful back end: a make-believe chip that computes one element at a time, in the
// host's memory. docs/adding-a-device.md walks through it.

#include <trivet/kernel/device.h>

#include <cmath>
#include <cstring>
#include <new>
#include <vector>

namespace {

using namespace trivet;
using enum Opcode;

DeviceLimits toy_limits() {
  DeviceLimits limits;
  for (CallLimits& row : limits.calls) row.has_kernel = false;
  limits.of<MapCall>() = {.inputs = 4, .rank = 4};
  limits.of<MatmulCall>() = {.rank = 2, .dtypes = {DType::kFloat32}};
  limits.float32_opcodes = {kAdd,  kMul,    kDiv,  kFmod, kPow, kEqual,
                            kLess, kSelect, kSqrt, kExp,  kLog, kSin};
  limits.int64_opcodes = {kAdd, kMul, kFloorDiv, kEqual, kLess, kSelect, kBitAnd};
  limits.float64_opcodes = {};
  return limits;
}

// ---- Kernels ----

// Where an operand has the element at `index`, which may have more dims if the operand broadcasts.
int64_t offset_of(const Operand& operand, IntList index) {
  const int64_t extra_dims = std::ssize(index) - operand.rank();
  int64_t offset = operand.offset;
  for (int64_t dim = 0; dim < operand.rank(); ++dim) {
    if (operand.sizes[dim] != 1) offset += index[extra_dims + dim] * operand.strides[dim];
  }
  return offset;
}

std::byte* address_of(const Operand& operand, IntList index) {
  return operand.storage->data() + offset_of(operand, index) * size_of(operand.dtype);
}

Scalar load(const MapInput& input, IntList index) {
  switch (input.kind) {
    case MapInput::Kind::kScalar: return input.scalar;
    case MapInput::Kind::kCounter: return offset_of(input.operand, index);
    default: return Scalar::load(address_of(input.operand, index), input.operand.dtype);
  }
}

Scalar compute_float(Opcode opcode, double a, double b, double c) {
  switch (opcode) {
    case kAdd: return a + b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kFmod: return std::fmod(a, b);
    case kPow: return std::pow(a, b);
    case kEqual: return a == b;
    case kLess: return a < b;
    case kSqrt: return std::sqrt(a);
    case kExp: return std::exp(a);
    case kLog: return std::log(a);
    case kSin: return std::sin(a);
    default: return a != 0 ? b : c;
  }
}

// Integers wrap, and a division by zero may give any number.
Scalar compute_integer(Opcode opcode, int64_t a, int64_t b, int64_t c) {
  switch (opcode) {
    case kAdd: return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
    case kMul: return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
    case kFloorDiv:
      if (b == 0 || b == -1) return compute_integer(kMul, a, b, 0);
      return a / b - (a % b != 0 && (a < 0) != (b < 0));
    case kEqual: return a == b;
    case kLess: return a < b;
    case kBitAnd: return a & b;
    default: return a != 0 ? b : c;
  }
}

Scalar evaluate(const Instruction& step, const MapCall& call, IntList index, List<Scalar> earlier) {
  const auto argument = [&](int i) {
    return i < info(step.opcode).operands ? earlier[step.operands[i]] : Scalar();
  };
  const Scalar a = argument(0), b = argument(1), c = argument(2);
  switch (step.opcode) {
    case kLoad: return load(call.inputs[step.operands[0]], index);
    case kConstant: return call.program->constants[step.operands[0]];
    case kCast: return a;
    case kNarrow: return a.cast(static_cast<DType>(step.operands[1]));
    default:
      return is_floating(step.type)
                 ? compute_float(step.opcode, a.to_double(), b.to_double(), c.to_double())
                 : compute_integer(step.opcode, a.to_int(), b.to_int(), c.to_int());
  }
}

void run_map(const MapCall& call) {
  const Shape& sizes = call.outputs[0].sizes;
  Shape index(sizes.size(), 0);
  std::vector<Scalar> values;
  for (int64_t left = product(sizes); left > 0; --left) {
    values.clear();
    for (const Instruction& step : call.program->instructions) {
      values.push_back(evaluate(step, call, index, values).cast(step.type));
    }
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const Operand& output = call.outputs[i];
      values[call.program->outputs[i]].store(address_of(output, index), output.dtype);
    }
    for (int64_t dim = std::ssize(sizes) - 1; dim >= 0 && ++index[dim] == sizes[dim]; --dim) {
      index[dim] = 0;
    }
  }
}

void run_matmul(const MatmulCall& call) {
  const auto at = [](const Operand& matrix, int64_t row, int64_t column) -> float& {
    return matrix.data<float>()[row * matrix.strides[0] + column * matrix.strides[1]];
  };
  for (int64_t m = 0; m < call.output.sizes[0]; ++m) {
    for (int64_t n = 0; n < call.output.sizes[1]; ++n) {
      float sum = call.bias.defined() ? at(call.bias, m, n) : 0;
      for (int64_t k = 0; k < call.a.sizes[1]; ++k) sum += at(call.a, m, k) * at(call.b, k, n);
      at(call.output, m, n) = sum;
    }
  }
}

// ---- The back end ----

class ToyDevice final : public Device, public Allocator {
 public:
  const DeviceLimits* limits() const override { return &limits_; }

  std::optional<Refusal> run(const Call& call) override {
    if (const auto* map = std::get_if<MapCall>(&call)) {
      run_map(*map);
    } else {
      run_matmul(std::get<MatmulCall>(call));
    }
    return std::nullopt;
  }

  void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) override {
    std::memcpy(destination.data() + start, source, bytes);
  }
  void download(Storage& source, int64_t start, int64_t bytes, void* destination) override {
    std::memcpy(destination, source.data() + start, bytes);
  }

  Allocator& allocator() override { return *this; }
  void* allocate(int64_t bytes) override {
    void* data = ::operator new(bytes, kAlignment, std::nothrow);
    TRIVET_CHECK_KIND(kOutOfMemory, data != nullptr, "the toy has no room for {} bytes", bytes);
    return data;
  }
  void free(void* data, int64_t /*bytes*/) noexcept override {
    ::operator delete(data, kAlignment);
  }

 private:
  static constexpr std::align_val_t kAlignment{64};

  DeviceLimits limits_ = toy_limits();
};

class ToyBackend final : public Backend {
 public:
  int device_count() override { return 1; }
  Device& open(int /*index*/) override { return *new ToyDevice; }
  void shut_down() noexcept override {}
};

}  // namespace

trivet::Backend* trivet::trivet_open_backend() { return new ToyBackend; }
