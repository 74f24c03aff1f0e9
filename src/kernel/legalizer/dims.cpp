// Rewrites for calls of too high a rank or with too many elements. They work on the dims along
// which a call does independent work.

#include <algorithm>

#include "kernel/legalizer/rewrites.h"
#include "kernel/submit.h"

namespace trivet::legalizer {
namespace {

struct DimOf {
  Operand* operand;
  int64_t dim;
};
// One dim of the work, as each operand that takes part has it.
using Axis = std::vector<DimOf>;

int64_t size_of(const Axis& axis) { return axis[0].operand->sizes[axis[0].dim]; }

// A call whose first `shared` dims are the same in all its operands. To that end a program's inputs
// are expanded, and so are a reduction's outputs, which have stride 0 in the reduced dims.
class Loops {
 public:
  explicit Loops(Call call) : call_(std::move(call)), operands_(all_operands(call_)) {
    if (const ProgramParts parts{call_}) {
      for (MapInput& input : *parts.inputs) {
        if (input.kind == MapInput::Kind::kCounter) operands_.push_back(&input.operand);
      }
      for (Operand* operand : operands_) *operand = operand->expand(parts.sizes);
      shared_ = std::ssize(parts.sizes);
    } else if (const auto* matmul = std::get_if<MatmulCall>(&call_)) {
      shared_ = matmul->output.rank() - 2;
    } else if (is_any_of<ArgReduceCall, ScanCall, SortCall, SoftmaxCall, SoftmaxGradientCall>()) {
      shared_ = operands_[0]->rank() - 1;
    }
  }
  Loops(const Loops& other) : Loops(other.call()) {}
  Loops& operator=(const Loops&) = delete;

  int64_t shared() const { return shared_; }
  int64_t size(int64_t dim) const { return operands_[0]->sizes[dim]; }
  bool is_reduced(int64_t dim) const {
    const auto* reduce = std::get_if<ReduceCall>(&call_);
    return reduce != nullptr && size(dim) > 1 && reduce->outputs[0].operand.strides[dim] == 0;
  }

  void select(int64_t dim, int64_t index) {
    for (Operand* operand : operands_) *operand = operand->select(dim, index);
    --shared_;
  }

  // Drops one dim of size 1, or merges two that every operand steps through as one.
  bool lose_a_dim() {
    for (int64_t outer = 0; outer < shared_; ++outer) {
      if (size(outer) == 1) {
        select(outer, 0);
        return true;
      }
      for (int64_t inner = 0; inner < shared_; ++inner) {
        const auto continues = [&](const Operand* operand) {
          return operand->strides[outer] == operand->strides[inner] * operand->sizes[inner];
        };
        if (inner == outer || !std::ranges::all_of(operands_, continues)) continue;
        for (Operand* operand : operands_) operand->sizes[inner] *= operand->sizes[outer];
        select(outer, 0);
        return true;
      }
    }
    return false;
  }

  const Operand* largest() const {
    return *std::ranges::max_element(operands_, {}, [&](const Operand* x) { return extent(x); });
  }
  int64_t extent(const Operand* operand) const { return extent_of(call_, operand); }

  // Every axis along which the call may be cut, outermost first.
  std::vector<Axis> axes() {
    std::vector<Axis> found;
    const auto add = [&](std::initializer_list<DimOf> dims) {
      Axis& axis = found.emplace_back(dims);
      std::erase_if(axis, [](const DimOf& member) { return !member.operand->defined(); });
    };
    int64_t leading = shared_;
    if (is_any_of<PoolCall, AttentionCall, AttentionGradientCall>()) leading = 2;
    for (int64_t dim = 0; dim < leading; ++dim) {
      if (is_reduced(dim)) continue;
      Axis& axis = found.emplace_back();
      for (Operand* operand : operands_) axis.push_back({operand, dim});
    }
    if (auto* matmul = std::get_if<MatmulCall>(&call_)) {
      add({{&matmul->a, shared_}, {&matmul->bias, shared_}, {&matmul->output, shared_}});
      add({{&matmul->b, shared_ + 1},
           {&matmul->bias, shared_ + 1},
           {&matmul->output, shared_ + 1}});
    } else if (auto* convolution = std::get_if<ConvolutionCall>(&call_)) {
      if (convolution->target == ConvolutionCall::Target::kWeight) return found;
      add({{&convolution->input, 0}, {&convolution->output, 0}});
    } else if (auto* norm = std::get_if<NormCall>(&call_)) {
      add({{&norm->input, 0}, {&norm->output, 0}, {&norm->mean, 0}, {&norm->inverse_std, 0}});
    } else if (auto* gather = std::get_if<GatherCall>(&call_);
               gather != nullptr && has_flat_form(call_)) {
      add({{&gather->output, 0}, {gather->indices.data(), 0}, {&gather->source, 1}});
    } else if (auto* scatter = std::get_if<ScatterCall>(&call_);
               scatter != nullptr && has_flat_form(call_)) {
      add({{&scatter->updates, 0}, {scatter->indices.data(), 0}, {&scatter->destination, 1}});
    }
    return found;
  }

  Call call() const {
    Call finished = call_;
    if (auto* reduce = std::get_if<ReduceCall>(&finished)) {
      reduce->sizes = operands_[0]->sizes;
      for (auto& output : reduce->outputs) output.operand = without_repeats(output.operand);
    }
    return finished;
  }

 private:
  template <class... Kinds>
  bool is_any_of() const {
    return (std::holds_alternative<Kinds>(call_) || ...);
  }

  Call call_;
  std::vector<Operand*> operands_;
  int64_t shared_ = 0;
};

// Reduces each piece of a reduced dim by itself, and then the pieces' results.
void reduce_in_two_stages(const ReduceCall& call, int64_t dim, int64_t length) {
  const int64_t size = call.sizes[dim];
  Shape partial_sizes = call.outputs[0].operand.sizes;
  partial_sizes[dim] = ceil_div(size, length);
  SmallVector<Operand, 2> partials;
  for (const uint16_t value : call.program->outputs) {
    partials.push_back(Operand::empty(partial_sizes, call.program->instructions[value].type,
                                      call.outputs[0].operand.device()));
  }
  for (int64_t start = 0; start < size; start += length) {
    ReduceCall piece = call;
    piece.sizes[dim] = std::min(length, size - start);
    for (MapInput& input : piece.inputs) {
      if (input.kind == MapInput::Kind::kScalar) continue;
      input.operand = input.operand.expand(call.sizes).narrow(dim, start, piece.sizes[dim]);
    }
    for (size_t i = 0; i < partials.size(); ++i) {
      piece.outputs[i] = {partials[i].narrow(dim, start / length, 1), call.outputs[i].reducer};
    }
    submit(std::move(piece));
  }
  for (size_t i = 0; i < partials.size(); ++i) {
    run_reduce(formula_of([](Value x) { return x; }), partials[i].dtype, partial_sizes,
               {partials[i]}, {call.outputs[i]});
  }
}

// The length along a dim that brings an operand within the limit, or else 1.
int64_t piece_length(int64_t size, int64_t elements, int64_t most) {
  return std::max<int64_t>(most / (elements / size), 1);
}

bool merge_concat_dims(ConcatCall call) {
  if (call.output.rank() <= 3) return false;
  const IntList sizes = call.output.sizes;
  const int64_t outer = product(sizes.first(call.dim));
  const int64_t inner = product(sizes.drop_first(call.dim + 1));
  const auto merge = [&](Operand& operand) {
    const std::optional<Operand> view = operand.view({outer, operand.sizes[call.dim], inner});
    if (view) operand = *view;
    return view.has_value();
  };
  if (!std::ranges::all_of(call.inputs, merge) || !merge(call.output)) return false;
  call.dim = 1;
  submit(std::move(call));
  return true;
}

}  // namespace

bool merge_dims(Call call, const Target& /*target*/) {
  if (auto* concat = std::get_if<ConcatCall>(&call)) return merge_concat_dims(std::move(*concat));
  Loops loops(std::move(call));
  const int64_t before = loops.shared();
  while (loops.shared() > 1 && loops.lose_a_dim()) {
  }
  if (loops.shared() == before) return false;
  submit(loops.call());
  return true;
}

// One call for each index of the shortest dim.
bool loop_over_dim(Call call, const Target& /*target*/) {
  const Loops loops(call);
  if (loops.shared() <= (program_of(call) != nullptr ? 1 : 0)) return false;
  const int64_t dim = std::ranges::min(all_dims(loops.shared()), {}, [&](int64_t candidate) {
    return std::pair(loops.is_reduced(candidate), loops.size(candidate));
  });
  if (loops.is_reduced(dim)) {
    reduce_in_two_stages(std::get<ReduceCall>(call), dim, 1);
    return true;
  }
  for (int64_t index = 0; index < loops.size(dim); ++index) {
    Loops piece = loops;
    piece.select(dim, index);
    submit(piece.call());
  }
  return true;
}

bool slice_extent(Call call, const Target& target) {
  Loops loops(call);
  const Operand* largest = loops.largest();
  const int64_t elements = loops.extent(largest);
  if (elements <= target.row.extent) return false;
  for (const Axis& axis : loops.axes()) {
    const int64_t size = size_of(axis);
    const auto member = std::ranges::find(axis, largest, &DimOf::operand);
    // Cutting the indices leaves all of the operand that they point into.
    if (size == 1 || member == axis.end() || (has_flat_form(call) && largest->rank() == 2))
      continue;
    std::vector<Operand> whole;
    for (const DimOf& each : axis) whole.push_back(*each.operand);
    const int64_t length = piece_length(size, elements, target.row.extent);
    for (int64_t start = 0; start < size; start += length) {
      for (size_t i = 0; i < axis.size(); ++i) {
        *axis[i].operand = whole[i].narrow(axis[i].dim, start, std::min(length, size - start));
      }
      submit(loops.call());
    }
    return true;
  }
  for (int64_t dim = 0; dim < loops.shared(); ++dim) {
    if (!loops.is_reduced(dim)) continue;
    reduce_in_two_stages(std::get<ReduceCall>(call), dim,
                         piece_length(loops.size(dim), elements, target.row.extent));
    return true;
  }
  return false;
}

}  // namespace trivet::legalizer
