#include "kernel/checker/snapshot.h"

#include <algorithm>
#include <cstring>

#include "kernel/accelerators.h"
#include "kernel/call_operands.h"
#include "kernel/pending_work.h"
#include "tensor/operand_views.h"

namespace trivet::checker {
namespace {

constexpr int64_t kLargestElement = 8;

std::vector<Operand> copies_of(List<Operand*> operands) {
  std::vector<Operand> copies;
  for (const Operand* operand : operands) copies.push_back(*operand);
  return copies;
}

}  // namespace

Snapshot::Snapshot(List<Part> parts, bool may_borrow) {
  for (const Part& part : parts) {
    for (const Operand& input : reads_of(part.call)) include(input).is_read = true;
    for (const Operand& output : writes_of(part.call)) include(output).is_written = true;
  }
  fetch(may_borrow);
}

Snapshot::Snapshot(List<Operand> results) {
  for (const Operand& result : results) include(result).is_read = true;
  fetch(/*may_borrow=*/true);
}

Snapshot::Mirror& Snapshot::include(const Operand& operand) {
  Mirror& mirror = mirrors_[operand.storage.get()];
  const auto [first, last] = operand.extent();
  const int64_t size = size_of(operand.dtype);
  const int64_t end = std::min(last * size, operand.storage->bytes());
  mirror.start =
      std::min(mirror.start, std::min(first * size, end) / kLargestElement * kLargestElement);
  mirror.end = std::max(mirror.end, end);
  if (operand.storage->is_allocated()) mirror.memory = operand.storage;  // until `fetch`
  return mirror;
}

void Snapshot::fetch(bool may_borrow) {
  for (auto& [storage, mirror] : mirrors_) {
    const Ref<Storage> source = std::exchange(mirror.memory, nullptr);
    if (!mirror.is_read) continue;
    if (source && may_borrow && !mirror.is_written && source->device().is_cpu()) {
      mirror = {.start = 0, .end = source->bytes(), .memory = source};
    } else if (source || !mirror.is_written) {
      mirror.memory = Ref<Storage>::make(kCpu, mirror.end - mirror.start);
      std::byte* data = mirror.memory->data();
      if (source) download(*source, mirror.start, mirror.end - mirror.start, data);
    }
  }
}

Operand Snapshot::view(Operand operand) const {
  const Mirror& mirror = mirrors_.at(operand.storage.get());
  operand.offset -= mirror.start / size_of(operand.dtype);
  operand.storage =
      mirror.memory ? mirror.memory : Ref<Storage>::make(kCpu, mirror.end - mirror.start);
  return operand;
}

Call Snapshot::bind(Call call) {
  const CallOperands operands(call);
  for (Operand* input : operands.inputs) *input = view(*input);
  for (const Operand* output : operands.outputs) {
    Mirror& mirror = mirrors_.at(output->storage.get());
    if (mirror.memory && mirror.memory->use_count() == 1) continue;
    const int64_t bytes = mirror.end - mirror.start;
    const Ref<Storage> shared = std::exchange(mirror.memory, Ref<Storage>::make(kCpu, bytes));
    const bool overwrites_all = !std::holds_alternative<ScatterCall>(call) &&
                                output->numel() * size_of(output->dtype) == bytes;
    if (shared && !overwrites_all) std::memcpy(mirror.memory->data(), shared->data(), bytes);
  }
  for (Operand* output : operands.outputs) *output = view(*output);
  return call;
}

void Snapshot::overlay(const Storage& storage, Storage& whole) {
  Mirror& mirror = mirrors_.at(&storage);
  mirror.memory = Ref<Storage>::make(kCpu, mirror.end - mirror.start);
  std::memcpy(mirror.memory->data(), whole.data() + mirror.start, mirror.end - mirror.start);
}

std::vector<Operand> reads_of(Call call) {
  std::vector<Operand> reads = copies_of(CallOperands(call).inputs);
  if (const auto* scatter = std::get_if<ScatterCall>(&call)) reads.push_back(scatter->destination);
  return reads;
}

std::vector<Operand> writes_of(Call call) {
  // A scatter's destination is repeated for every index, which would multiply the work on it.
  if (const auto* scatter = std::get_if<ScatterCall>(&call)) {
    return {without_repeats(scatter->destination)};
  }
  return copies_of(CallOperands(call).outputs);
}

void run_on_cpu(Call call) {
  const CallOperands operands(call);
  for (const Operand* input : operands.inputs) input->storage->data();
  for (const Operand* output : operands.outputs) {
    output->storage->data();
    output->storage->note_write();
  }
  const std::optional<Refusal> refusal = device_for(kCpu).run(call);
  if (refusal) run_lowering_now(call);
}

void copy_on_cpu(const Operand& source, const Operand& destination) {
  const Program& identity = formula_of([](Value x) { return x; }).program(source.dtype);
  run_on_cpu(MapCall{&identity, {source}, {destination}});
}

Operand mapped(const Program& program, MapInputs inputs, IntList sizes, DType dtype) {
  Operand result = Operand::empty(sizes, dtype, kCpu);
  if (result.numel() > 0) run_on_cpu(MapCall{&program, std::move(inputs), {result}});
  return result;
}

Shape position_of_largest(const Operand& contiguous) {
  const Operand index = Operand::empty({}, DType::kInt64, kCpu);
  const Operand flat = contiguous.restrided({contiguous.numel()}, {1});
  run_on_cpu(ArgReduceCall{flat, Reducer::kMax, {}, index});
  int64_t rest = *index.data<int64_t>();
  Shape position = contiguous.sizes;
  for (int64_t dim = contiguous.rank(); dim-- > 0;) {
    position[dim] = rest % contiguous.sizes[dim];
    rest /= contiguous.sizes[dim];
  }
  return position;
}

Operand element_at(const Operand& operand, IntList sizes, IntList position) {
  const Shape strides = broadcast_strides(operand.sizes, operand.strides, std::ssize(sizes));
  Operand element = operand.restrided({}, {});
  for (size_t dim = 0; dim < sizes.size(); ++dim) element.offset += position[dim] * strides[dim];
  return element;
}

double value_at(const Operand& operand, IntList position) {
  const Operand element = element_at(operand, operand.sizes, position);
  return Scalar::load(element.data(), element.dtype).to_double();
}

}  // namespace trivet::checker
