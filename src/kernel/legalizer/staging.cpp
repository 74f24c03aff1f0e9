// Rewrites for strides and dtypes. Most give the call copies of its operands to work on.

#include <algorithm>
#include <array>

#include "base/function_ref.h"
#include "kernel/legalizer/rewrites.h"
#include "kernel/submit.h"

namespace trivet::legalizer {
namespace {

// The dtype of the contiguous copy that stands in for an operand, if one does.
using Staging = FunctionRef<std::optional<DType>(const Operand* operand)>;

// With `keeps_repeats`, a dim of stride 0 is not written out.
bool submit_staged(Call& call, bool keeps_repeats, Staging staging) {
  const CallOperands operands(call);
  const std::vector<Operand*> all = all_operands(call);
  std::vector<std::optional<DType>> dtypes;
  std::ranges::transform(all, std::back_inserter(dtypes), staging);
  if (std::ranges::none_of(dtypes, [](std::optional<DType> x) { return x.has_value(); }))
    return false;

  const bool broadcasts = program_of(call) != nullptr;
  std::vector<std::pair<Operand, Operand>> results;
  for (size_t i = 0; i < all.size(); ++i) {
    const std::optional<DType> dtype = dtypes[i];
    if (!dtype) continue;
    Operand& operand = *all[i];
    const bool is_output = i >= operands.inputs.size();
    const Operand original = keeps_repeats || broadcasts ? without_repeats(operand) : operand;
    // Contiguous elements need no copy, but a dim of size 1 may still have a negative stride.
    Operand copy = original.restrided(original.sizes, contiguous_strides(original.sizes));
    if (!original.is_contiguous() || original.dtype != *dtype) {
      copy = Operand::empty(original.sizes, *dtype, original.device());
      if (!is_output || &operand == indexed_operand(call)) run_copy(original, copy);
      if (is_output) results.emplace_back(copy, original);
    }
    operand = broadcasts ? copy : copy.expand(operand.sizes);
  }
  submit(std::move(call));
  for (const auto& [copy, original] : results) run_copy(copy, original);
  return true;
}

// A copy cannot be given copies, so it becomes a gather or a scatter.
bool copy_by_index(const MapCall& copy, const Target& target) {
  const MapInput& input = copy.inputs[0];
  const Operand& output = copy.outputs[0];
  if (input.operand.defined() && !has_strides(input.operand, target.row.strides)) {
    Operand source = without_repeats(input.operand);
    if (!has_strides(source, target.row.strides)) {
      const Operand gathered = Operand::empty(source.sizes, source.dtype, source.device());
      flatten_indexing(GatherCall{.source = source, .output = gathered}, target);
      source = gathered;
    }
    submit(MapCall{copy.program, {source}, {output}});
    return true;
  }
  if (has_strides(output, target.row.strides)) return false;
  const Operand updates = Operand::empty(output.sizes, output.dtype, output.device());
  submit(MapCall{copy.program, {input}, {updates}});
  return flatten_indexing(ScatterCall{.updates = updates, .destination = output}, target);
}

bool holds_every_value(DType wide, DType narrow) {
  if (narrow == DType::kBool) return is_integer(wide);
  return kind_of(wide) == kind_of(narrow) && size_of(wide) > size_of(narrow) &&
         (info(wide).is_signed || !info(narrow).is_signed);
}

// The narrowest, and if it can a signed one, which more devices compute with.
std::optional<DType> first_dtype(const DTypeSet& allowed, FunctionRef<bool(DType)> fits) {
  using enum DType;
  for (const DType dtype :
       {kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32, kInt64, kFloat32, kFloat64}) {
    if (allowed.contains(dtype) && fits(dtype)) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> integer_of_same_size(DType dtype, const DTypeSet& allowed) {
  if (allowed.contains(dtype)) return std::nullopt;
  return first_dtype(allowed,
                     [&](DType x) { return is_integer(x) && size_of(x) == size_of(dtype); });
}

Operand with_dtype(Operand operand, DType dtype) {
  operand.dtype = dtype;
  return operand;
}

// A bfloat16 is the upper half of a float32, so integer arithmetic converts between them.
bool cast_bfloat16(const Operand& source, const Operand& destination) {
  const bool widens = source.dtype == DType::kBFloat16;
  const Operand wide = Operand::empty(source.sizes, DType::kFloat32, source.device());
  if (widens) {
    run_map(formula_of([](Value bits) { return bits * 0x10000; }), DType::kInt64,
            {with_dtype(source, DType::kInt16)}, {with_dtype(wide, DType::kInt32)});
    run_copy(wide, destination);
    return true;
  }
  if (destination.dtype != DType::kBFloat16) return false;
  static const Formula kRoundToEven([](Value bits) {
    const Value is_odd = fn::bit_and(fn::shift_right(bits, 16), 1);
    const Value is_nan = fn::bit_and(bits, 0x7fffffff) > 0x7f800000;
    return fn::select(is_nan, 0x7fc0, fn::shift_right(bits + 0x7fff + is_odd, 16));
  });
  run_copy(source, wide);
  run_map(kRoundToEven, DType::kInt64, {with_dtype(wide, DType::kInt32)},
          {with_dtype(destination, DType::kInt16)});
  return true;
}

bool reinterpret_copy(MapCall copy, const DTypeSet& allowed) {
  MapInput& input = copy.inputs[0];
  Operand& output = copy.outputs[0];
  const DType dtype = output.dtype;
  if (input.operand.defined() && input.operand.dtype != dtype) {
    return !allowed.contains(DType::kBFloat16) && allowed.contains(DType::kInt16) &&
           allowed.contains(DType::kInt32) && cast_bfloat16(input.operand, output);
  }
  const std::optional<DType> word = integer_of_same_size(dtype, allowed);
  if (!word) return false;
  if (input.operand.defined()) {
    run_copy(with_dtype(input.operand, *word), with_dtype(output, *word));
  } else {
    std::array<std::byte, 8> bits{};
    input.scalar.store(bits.data(), dtype);
    run_fill(Scalar::load(bits.data(), *word), with_dtype(output, *word));
  }
  return true;
}

}  // namespace

bool make_contiguous(Call call, const Target& target) {
  const auto* map = std::get_if<MapCall>(&call);
  if (map != nullptr && is_copy(*map)) return copy_by_index(*map, target);
  if (indexed_operand(call) != nullptr) return false;  // the flat form is as plain as they get
  return submit_staged(call, /*keeps_repeats=*/false, [&](const Operand* operand) {
    return has_strides(*operand, target.row.strides) ? std::nullopt : std::optional(operand->dtype);
  });
}

// A call that only moves elements may take them for integers of the same size.
bool reinterpret_bits(Call call, const Target& target) {
  if (auto* map = std::get_if<MapCall>(&call)) {
    return is_copy(*map) && reinterpret_copy(std::move(*map), target.row.dtypes);
  }
  const auto* scatter = std::get_if<ScatterCall>(&call);
  if (scatter != nullptr ? scatter->reducer.has_value()
                         : !std::holds_alternative<GatherCall>(call) &&
                               !std::holds_alternative<ConcatCall>(call)) {
    return false;
  }
  std::vector<Operand*> moved = all_operands(call);
  std::erase_if(moved, [&](const Operand* operand) { return is_index(call, operand); });
  const DType dtype = moved[0]->dtype;
  const std::optional<DType> word = integer_of_same_size(dtype, target.row.dtypes);
  const auto differs = [&](const Operand* operand) { return operand->dtype != dtype; };
  if (!word || std::ranges::any_of(moved, differs)) return false;
  for (Operand* operand : moved) operand->dtype = *word;
  submit(std::move(call));
  return true;
}

// Only ever to a dtype that holds every value, so that no result changes.
bool widen_dtypes(Call call, const Target& target) {
  const auto* map = std::get_if<MapCall>(&call);
  if ((map != nullptr && is_copy(*map)) || std::holds_alternative<ConcatCall>(call)) return false;
  const DTypeSet& allowed = target.row.dtypes;
  const ProgramParts parts(call);
  const auto wider = [&](const Operand* operand) -> std::optional<DType> {
    if (allowed.contains(operand->dtype) || is_index(call, operand)) return std::nullopt;
    // A program's result is stored as it was computed, and rounded once, by the copy.
    for (size_t i = 0; i < parts.outputs.size(); ++i) {
      if (parts.outputs[i] != operand) continue;
      const Program& program = **parts.program;
      const DType type = program.instructions[program.outputs[i]].type;
      return allowed.contains(type) ? std::optional(type) : std::nullopt;
    }
    return first_dtype(allowed,
                       [&](DType wide) { return holds_every_value(wide, operand->dtype); });
  };
  for (const Operand* operand : all_operands(call)) {
    if (!allowed.contains(operand->dtype) && !is_index(call, operand) && !wider(operand))
      return false;
  }
  return submit_staged(call, /*keeps_repeats=*/true, wider);
}

}  // namespace trivet::legalizer
