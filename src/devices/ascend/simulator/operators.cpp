// The operators that do not use the matrix unit. Integers are accepted wherever the card's
// general-purpose AI CPU would take over from its AI Core.

#include "devices/ascend/simulator/operators.h"

#include <algorithm>

#include "devices/ascend/simulator/checks.h"

namespace trivet::ascend::simulator {
namespace {

// float64 can be moved and converted, but not computed with.
void check_computable(DType dtype) {
  TRIVET_CHECK(dtype != DType::kFloat64, "the {} has no float64 arithmetic", chip().name);
}

template <class Call>
Work accumulating(Call call, std::vector<Operand> inputs, const Operand& output) {
  return [call = std::move(call), inputs = std::move(inputs), output](const Arithmetic& chip) {
    chip.accumulate(inputs, output, [&] { cpu::run(call); });
  };
}

const Program* identity(DType dtype) {
  return &formula_of([](Value x) { return x; }).program(dtype);
}

// A card gives some value for an integer divided by zero, where the CPU's kernel throws.
Operand without_zeros(const Operand& divisor) {
  const Formula replace = formula_of([](Value x) { return fn::select(x == 0, 1, x); });
  Operand result = Operand::empty(divisor.sizes, divisor.dtype, kCpu);
  cpu::run(MapCall{&replace.program(divisor.dtype), {divisor}, {result}});
  return result;
}

Work elementwise(const Pointwise& op, DType dtype, const MapInputs& inputs, const Operand& out) {
  check_computable(dtype);
  const bool is_in_domain = op.domain == OpcodeDomain::kAny ||
                            (op.domain == OpcodeDomain::kFloating) == is_floating(dtype);
  TRIVET_CHECK(is_in_domain, "{} is not supported", dtype);
  Shape sizes;
  for (const MapInput& input : inputs) sizes = broadcast_shapes(sizes, input.operand.sizes);
  check_result("out", out, sizes, op.compares ? DType::kBool : dtype);
  if (out.numel() == 0) return [](const Arithmetic&) {};
  return [op, dtype, inputs, out](const Arithmetic& chip) {
    MapInputs operands = inputs;
    if (op.divides && !is_floating(dtype)) operands[1] = without_zeros(inputs[1].operand);
    chip.map(op.formula, dtype, operands, out);
  };
}

Operand with_dim_last(const Operand& operand, int64_t dim) {
  if (operand.rank() == 0) return operand.unsqueeze(0);
  Shape order = all_dims(operand.rank());
  std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  return operand.permute(order);
}

// Checks a reduction's output, and views it with a 1 for each reduced dim.
Operand reduced(const Operand& input, IntList dims, bool keep_dims, const Operand& out,
                DType dtype) {
  Shape kept = input.sizes;
  Shape dropped;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    if (dims.empty() || std::ranges::count(dims, dim) > 0) {
      kept[dim] = 1;
    } else {
      dropped.push_back(kept[dim]);
    }
  }
  check_result("a reduction's result", out, keep_dims ? kept : dropped, dtype);
  return *out.view(kept);
}

Operand computable_input(Arguments& read, const aclTensor* self) {
  read.needs_workspace = true;
  Operand input = read.input(self);
  check_computable(input.dtype);
  return input;
}

Operand read_index(Arguments& read, const aclTensor* tensor) {
  Operand index = read.input(tensor);
  TRIVET_CHECK(index.dtype == DType::kInt32 || index.dtype == DType::kInt64,
               "index must be int32 or int64, got {}", index.dtype);
  return index;
}

// As a gather or a scatter takes it: `dim` first, and then the sizes of the index.
Operand indexed_along(const Operand& operand, int64_t dim, IntList index_sizes) {
  Shape strides = operand.strides;
  strides[dim] = 0;
  return operand.restrided(join({{operand.sizes[dim]}, index_sizes}),
                           join({{operand.strides[dim]}, strides}));
}

}  // namespace

// ---- Element by element ----

const Pointwise& pointwise(Opcode opcode) {
  static constinit std::array<std::optional<Pointwise>, kComputingOpcodeCount> known;
  std::optional<Pointwise>& op = known[static_cast<int>(opcode)];
  if (op) return *op;
  const auto apply = [&](List<Value> x) {
    return Values{x.size() == 1 ? Value::apply(opcode, {x[0]})
                                : Value::apply(opcode, {x[0], x[1]})};
  };
  return op.emplace(Pointwise{.formula = Formula(info(opcode).operands, apply),
                              .domain = info(opcode).domain,
                              .compares = opcode >= Opcode::kEqual && opcode <= Opcode::kLessEqual,
                              .divides = opcode == Opcode::kFloorDiv || opcode == Opcode::kFmod});
}

Work unary(Arguments& read, const Pointwise& op, const aclTensor* self, aclTensor* out) {
  read.takes_empty_tensors = true;
  const Operand x = read.input(self);
  return elementwise(op, x.dtype, {x}, read.output(out));
}

Work binary(Arguments& read, const Pointwise& op, const aclTensor* self, const aclTensor* other,
            aclTensor* out, const aclScalar* alpha) {
  read.takes_empty_tensors = true;
  MapInputs inputs{read.input(self), read.input(other)};
  const DType dtype = promote_types(inputs[0].operand.dtype, inputs[1].operand.dtype);
  if (op.formula.input_count() == 3) inputs.push_back(Arguments::scalar(alpha));
  return elementwise(op, dtype, inputs, read.output(out));
}

Work add(Arguments& read, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
         aclTensor* out) {
  const Formula formula = formula_of([](Value a, Value b, Value scale) { return a + scale * b; });
  return binary(read, {formula}, self, other, out, alpha);
}

Work subtract(Arguments& read, const aclTensor* self, const aclTensor* other,
              const aclScalar* alpha, aclTensor* out) {
  const Formula formula = formula_of([](Value a, Value b, Value scale) { return a - scale * b; });
  return binary(read, {formula}, self, other, out, alpha);
}

Work where(Arguments& read, const aclTensor* condition, const aclTensor* self,
           const aclTensor* other, aclTensor* out) {
  read.takes_empty_tensors = true;
  const Formula formula = formula_of([](Value c, Value a, Value b) { return fn::select(c, a, b); });
  const MapInputs inputs{read.input(condition), read.input(self), read.input(other)};
  check_dtype("condition", inputs[0].operand, DType::kBool);
  const DType dtype = promote_types(inputs[1].operand.dtype, inputs[2].operand.dtype);
  return elementwise({formula}, dtype, inputs, read.output(out));
}

// ---- Moving ----

Work copy(Arguments& read, aclTensor* self, const aclTensor* source) {
  const Operand to = read.output(self);
  const Operand from = read.input(source);
  TRIVET_CHECK(broadcasts_to(from.sizes, to.sizes), "src must broadcast to {}, got {}", to.sizes,
               from.sizes);
  return [from, to](const Arithmetic& chip) { chip.convert(from, to); };
}

Work fill(Arguments& read, aclTensor* self, const aclScalar* scalar) {
  const Operand to = read.output(self);
  const Scalar value = Arguments::scalar(scalar);
  value.check_fits(to.dtype);
  return [value, to](const Arithmetic&) { cpu::fill(value, to); };
}

Work arange(Arguments& read, const aclScalar* start, const aclScalar* end, const aclScalar* step,
            aclTensor* out) {
  const Operand to = read.output(out);
  TRIVET_CHECK(is_integer(to.dtype), "only a range of integers is simulated, got {}", to.dtype);
  const int64_t first = Arguments::scalar(start).to_int();
  const int64_t length = Arguments::scalar(end).to_int() - first;
  const int64_t stride = Arguments::scalar(step).to_int();
  TRIVET_CHECK(stride != 0 && (length > 0) == (stride > 0), "a step of {} never covers {}", stride,
               length);
  check_sizes("out", to, {ceil_div(std::abs(length), std::abs(stride))});
  return exactly(MapCall{identity(to.dtype), {MapInput::counter(to.sizes, {stride}, first)}, {to}});
}

Work cat(Arguments& read, const aclTensorList* tensors, int64_t dim, aclTensor* out) {
  ConcatCall call{read.inputs(tensors), 0, read.output(out)};
  TRIVET_CHECK(call.output.rank() > 0, "out must have dims");
  call.dim = wrap_dim(dim, call.output.rank());
  Shape sizes = call.output.sizes;
  int64_t total = 0;
  for (const Operand& piece : call.inputs) {
    if (piece.rank() == call.output.rank()) sizes[call.dim] = piece.sizes[call.dim];
    check_result("each tensor", piece, sizes, call.output.dtype);
    total += sizes[call.dim];
  }
  sizes[call.dim] = total;
  check_sizes("out", call.output, sizes);
  return exactly(std::move(call));
}

// ---- Along dims ----

Work reduce(Arguments& read, Reducer reducer, const aclTensor* self, const aclIntArray* dims,
            bool keep_dims, std::optional<aclDataType> result_dtype, aclTensor* out) {
  const Operand input = computable_input(read, self);
  const DType dtype = result_dtype ? Arguments::dtype(*result_dtype) : input.dtype;
  check_computable(dtype);
  const Shape wrapped = wrap_dims(Arguments::integers(dims), input.rank());
  const Operand result = reduced(input, wrapped, keep_dims, read.output(out), dtype);
  const ReduceCall call{identity(dtype), input.sizes, {input}, {{result, reducer}}};
  return reducer == Reducer::kSum ? accumulating(call, {input}, result) : exactly(call);
}

Work find_extreme(Arguments& read, Reducer reducer, const aclTensor* self, int64_t dim,
                  bool keep_dim, aclTensor* out, aclTensor* indices) {
  const Operand input = computable_input(read, self);
  dim = wrap_dim(dim, input.rank());
  const auto result = [&](aclTensor* tensor, DType dtype) {
    const Operand kept = reduced(input, {dim}, keep_dim, read.output(tensor), dtype);
    return kept.rank() == 0 ? kept : kept.select(dim, 0);
  };
  return exactly(ArgReduceCall{with_dim_last(input, dim), reducer, result(out, input.dtype),
                               result(indices, DType::kInt64)});
}

Work cumsum(Arguments& read, const aclTensor* self, int64_t dim, aclDataType dtype,
            aclTensor* out) {
  const Operand input = computable_input(read, self);
  const Operand result = read.output(out);
  dim = wrap_dim(dim, input.rank());
  check_result("out", result, input.sizes, Arguments::dtype(dtype));
  check_computable(result.dtype);
  const ScanCall call{with_dim_last(input, dim), Reducer::kSum, with_dim_last(result, dim)};
  return accumulating(call, {input}, result);
}

Work sort(Arguments& read, const aclTensor* self, int64_t dim, bool descending, aclTensor* values,
          aclTensor* indices) {
  const Operand input = computable_input(read, self);
  dim = wrap_dim(dim, input.rank());
  const auto result = [&](const char* name, aclTensor* tensor, DType dtype) {
    const Operand operand = read.output(tensor);
    check_result(name, operand, input.sizes, dtype);
    return with_dim_last(operand, dim);
  };
  return exactly(SortCall{with_dim_last(input, dim), descending,
                          result("valuesOut", values, input.dtype),
                          result("indicesOut", indices, DType::kInt64)});
}

// ---- By index. An index that is out of range is a fault of the stream. ----

Work index_select(Arguments& read, const aclTensor* self, int64_t dim, const aclTensor* positions,
                  aclTensor* out) {
  const Operand source = read.input(self);
  const Operand index = read_index(read, positions);
  const Operand result = read.output(out);
  TRIVET_CHECK(source.rank() > 0 && index.rank() == 1,
               "self must have dims and index must have one, got {} and {}", source.sizes,
               index.sizes);
  dim = wrap_dim(dim, source.rank());
  Shape sizes = source.sizes;
  sizes[dim] = index.sizes[0];
  check_result("out", result, sizes, source.dtype);
  Shape steps(source.rank(), 0);
  steps[dim] = index.strides[0];
  return exactly(GatherCall{
      indexed_along(source, dim, sizes), {index.restrided(sizes, steps)}, {.dims = {dim}}, result});
}

Work scatter(Arguments& read, aclTensor* self, int64_t dim, const aclTensor* positions,
             const aclTensor* updates, int64_t reduction) {
  const Operand target = read.output(self);
  const Operand index = read_index(read, positions);
  const Operand source = read.input(updates);
  check_range("reduce", {reduction}, 0, 2);
  check_dtype("src", source, target.dtype);
  dim = wrap_dim(dim, target.rank());
  bool fits = target.rank() > 0 && index.rank() == target.rank() && source.rank() == target.rank();
  for (int64_t at = 0; fits && at < index.rank(); ++at) {
    const int64_t size = index.sizes[at];
    fits = size <= source.sizes[at] && (at == dim || size <= target.sizes[at]);
  }
  TRIVET_CHECK(fits, "index must fit in src, and in self except along dim {}, got {}, {} and {}",
               dim, index.sizes, source.sizes, target.sizes);
  ScatterCall call{.updates = source.restrided(index.sizes, source.strides),
                   .indices = {index},
                   .rule = {.dims = {dim}},
                   .destination = indexed_along(target, dim, index.sizes)};
  if (reduction == 0) return exactly(call);
  check_computable(target.dtype);
  call.reducer = reduction == 1 ? Reducer::kSum : Reducer::kProduct;
  return accumulating(call, {target, call.updates}, target);
}

}  // namespace trivet::ascend::simulator
