// A reduction walks its inputs in memory order and folds each tile into wide totals, which are one
// more strided operand. It is cut into pieces by its sizes alone, never by the thread count.

#include <algorithm>
#include <array>
#include <cmath>
#include <forward_list>
#include <optional>

#include "base/element.h"
#include "base/thread_pool.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/rows.h"
#include "devices/cpu/tile/accumulate.h"
#include "devices/cpu/tile/interpreter.h"
#include "kernel/formula.h"

namespace trivet::cpu {
namespace {

constexpr int64_t kElementsPerPiece = 1 << 14;
constexpr int64_t kPlainElementsPerPiece = 1 << 16;
constexpr int64_t kMostPieces = 64;
constexpr int64_t kEnoughPieces = 8;
// A piece of a reduced dim has totals of its own, so it should fold many values into each. It may
// fold fewer while there are not enough pieces.
constexpr int64_t kValuesPerTotal = 256;
constexpr int64_t kFewestValuesPerTotal = 32;
// Memory is read fastest in long runs.
constexpr int64_t kShortestRun = 512;

struct Cut {
  int64_t dim = 0;
  int64_t pieces = 1;
  bool is_reduced = false;
};

// A program that only loads one input, and at most squares it, needs no interpreter.
struct PlainFold {
  size_t input;
  DType type;
  Accumulate accumulate;
};

std::optional<PlainFold> plain_fold(const Program& program, List<MapInput> inputs,
                                    Reducer reducer) {
  if (program.outputs.size() != 1) return std::nullopt;
  const Instruction& last = program.instructions[program.outputs[0]];
  const bool squares = last.opcode == Opcode::kMul && last.operands[0] == last.operands[1] &&
                       reducer == Reducer::kSum && is_floating(last.type);
  const Instruction& load = squares ? program.instructions[last.operands[0]] : last;
  if (load.opcode != Opcode::kLoad || inputs[load.operands[0]].kind != MapInput::Kind::kMemory) {
    return std::nullopt;
  }
  return PlainFold{
      load.operands[0], load.type,
      squares ? accumulate_squares_for(load.type) : accumulate_for(reducer, load.type)};
}

// The dims from outermost to innermost, as the largest input has them in memory.
Shape memory_order(const ReduceCall& call) {
  const Operand* largest = nullptr;
  for (const MapInput& input : call.inputs) {
    if (input.kind != MapInput::Kind::kMemory) continue;
    if (largest == nullptr || input.operand.numel() > largest->numel()) largest = &input.operand;
  }
  const int64_t rank = std::ssize(call.sizes);
  if (largest == nullptr) return all_dims(rank);
  return dims_by_stride(broadcast_strides(largest->sizes, largest->strides, rank));
}

Cut choose_cut(IntList sizes, IntList output_sizes, IntList order, int64_t elements_per_piece) {
  const int64_t elements = product(sizes);
  const int64_t wanted = std::min(elements / elements_per_piece, kMostPieces);
  Cut best;
  for (const int64_t dim : order) {
    if (best.pieces >= std::min(wanted, kEnoughPieces)) break;
    const bool is_reduced = output_sizes[dim] != sizes[dim];
    int64_t pieces = std::min(dim == order.back() ? sizes[dim] / kShortestRun : sizes[dim], wanted);
    if (is_reduced) {
      const int64_t values = elements / product(output_sizes);
      const int64_t few = std::min(values / kFewestValuesPerTotal, kEnoughPieces);
      pieces = std::min(pieces, std::max(few, values / kValuesPerTotal));
    }
    if (pieces > best.pieces) best = {dim, pieces, is_reduced};
  }
  return best;
}

Scalar identity_of(Reducer reducer, DType dtype) {
  switch (reducer) {
    case Reducer::kSum: return 0;
    case Reducer::kProduct: return 1;
    case Reducer::kMax: return is_floating(dtype) ? -HUGE_VAL : lowest_value(dtype);
    default: return is_floating(dtype) ? HUGE_VAL : highest_value(dtype);
  }
}

// Values of another dtype, or with gaps, go through a buffer that stays in L1.
template <class T>
void fold_converted(Accumulate accumulate, const Block& values, const Block& totals) {
  constexpr int64_t kCapacity = 4096;
  alignas(64) std::array<T, kCapacity> buffer;
  const bool folds_down = totals.column_stride != 0;
  const int64_t width = std::min(values.columns, folds_down ? kCapacity / 8 : kCapacity);
  const int64_t height = kCapacity / width;
  for (int64_t top = 0; top < values.rows; top += height) {
    for (int64_t left = 0; left < values.columns; left += width) {
      const Block part = columns_of(rows_of(values, top, height), left, width);
      load_block(part, buffer.data());
      accumulate(reinterpret_cast<const std::byte*>(buffer.data()), part.columns,
                 columns_of(rows_of(totals, top, height), left, width));
    }
  }
}

// Hands whole planes of the input to the accumulator.
void fold_plainly(const PlainFold& plain, IntList sizes, const Operand& input,
                  const Operand& totals) {
  const auto strides_of = [&](const Operand& operand) {
    return broadcast_strides(operand.sizes, operand.strides, std::ssize(sizes));
  };
  const LoopNest nest(sizes, {strides_of(input), strides_of(totals)}, LoopNest::Order::kMemory, 2);
  const int64_t depth = nest.rank() - 2;
  LoopNest::Cursor plane(nest, depth, 0);
  const auto plane_of = [&](size_t which, const Operand& operand) {
    return Block{operand.data() + plane.offset(which) * size_of(operand.dtype),
                 operand.dtype,
                 nest.sizes()[depth],
                 nest.sizes().back(),
                 nest.strides(which)[depth],
                 nest.strides(which).back()};
  };
  for (int64_t left = product(IntList(nest.sizes()).first(depth)); left > 0; --left, plane.next()) {
    const Block values = plane_of(0, input);
    if (values.dtype == plain.type && values.column_stride == 1) {
      plain.accumulate(values.data, values.row_stride, plane_of(1, totals));
      continue;
    }
    visit_compute_type(plain.type, [&]<class T>(T) {
      fold_converted<T>(plain.accumulate, values, plane_of(1, totals));
    });
  }
}

// Folds the tiles of one result into its totals. Where those are sums down the rows, widening each
// tile would cost more than most programs do, so a few tiles are first added up in float32.
class TileFolder {
 public:
  TileFolder(const Tiling& tiling, size_t operand, DType type, const ReduceCall::Output& totals)
      : tiling_(tiling),
        strides_(tiling.strides(operand)),
        totals_(totals.operand.data()),
        dtype_(totals.operand.dtype),
        accumulate_(accumulate_for(totals.reducer, type)) {
    if (type == DType::kFloat32 && totals.reducer == Reducer::kSum && strides_.row == 0 &&
        strides_.column != 0 && tiling.rows() >= 4 * tiling.tile_rows() && size() <= kMostSums) {
      std::fill_n(sums_.emplace(size()).data(), size(), 0);
    }
  }

  void fold(const TileView& values, const Tiling::Tile& tile) {
    Block totals = strides_.block(tile, totals_, dtype_);
    if (!sums_) return accumulate_(values.data, values.row_stride, totals);
    const int64_t width = tiling_.columns();
    const TileView sums{reinterpret_cast<std::byte*>(sums_->data() + tile.left), width, 1};
    add_(sums, sums, values, values, tile.rows, tile.columns);
    if (tile.left + tile.columns < width) return;
    if (++terms_ < kMostTerms && tile.top + tile.rows < tiling_.rows()) return;

    totals.rows = tiling_.tile_rows();
    accumulate_(reinterpret_cast<const std::byte*>(sums_->data()), width,
                columns_of(totals, -tile.left, width));
    std::fill_n(sums_->data(), size(), 0);
    terms_ = 0;
  }

 private:
  static constexpr int64_t kMostSums = 8192;
  static constexpr int64_t kMostTerms = 32;

  int64_t size() const { return tiling_.tile_rows() * tiling_.columns(); }

  const Tiling& tiling_;
  Tiling::Strides strides_;
  std::byte* totals_;
  DType dtype_;
  Accumulate accumulate_;
  Loop add_ = loop_for(Opcode::kAdd, DType::kFloat32);
  std::optional<Scratch<float>> sums_;
  int64_t terms_ = 0;
};

// Folds a program's results over `sizes` into totals of one layout.
void fold(const Program& program, IntList sizes, List<MapInput> inputs,
          List<ReduceCall::Output> totals) {
  if (const auto plain = plain_fold(program, inputs, totals[0].reducer)) {
    return fold_plainly(*plain, sizes, inputs[plain->input].operand, totals[0].operand);
  }
  const int64_t rank = std::ssize(sizes);
  SmallVector<Shape, 4> strides;
  append_input_strides(inputs, rank, strides);
  const size_t position = strides.size();
  strides.push_back(broadcast_strides(totals[0].operand.sizes, totals[0].operand.strides, rank));
  // The tiles decide the order of a sum, which must not change when a map is fused into it.
  const auto type_of = [&](size_t i) { return program.instructions[program.outputs[i]].type; };
  const Tiling tiling(sizes, strides, tile_size_for(type_of(0)));

  std::forward_list<TileFolder> folders;
  for (size_t i = totals.size(); i-- > 0;) {
    folders.emplace_front(tiling, position, type_of(i), totals[i]);
  }
  Interpreter interpreter(program, inputs, {}, tiling);
  tiling.for_each_tile(0, tiling.tile_count(), [&](const Tiling::Tile& tile) {
    interpreter.run(tile);
    for (size_t i = 0; TileFolder& folder : folders) folder.fold(interpreter.result(i++), tile);
  });
}

// `totals` has a leading dim, with an entry for each piece of a reduced dim.
void fold_piece(const ReduceCall& call, const Cut& cut, int64_t piece,
                SmallVector<ReduceCall::Output, 2> totals) {
  for (auto& total : totals) total.operand = total.operand.select(0, cut.is_reduced ? piece : 0);
  if (cut.pieces == 1) {
    fold(*call.program, call.sizes, call.inputs, totals);
    return;
  }
  Shape sizes = call.sizes;
  const int64_t start = sizes[cut.dim] * piece / cut.pieces;
  const int64_t length = sizes[cut.dim] * (piece + 1) / cut.pieces - start;
  sizes[cut.dim] = length;
  MapInputs inputs = call.inputs;
  for (MapInput& input : inputs) {
    if (input.kind == MapInput::Kind::kScalar) continue;
    input.operand = input.operand.expand(call.sizes).narrow(cut.dim, start, length);
  }
  if (!cut.is_reduced) {
    for (auto& total : totals) total.operand = total.operand.narrow(cut.dim, start, length);
  }
  fold(*call.program, sizes, inputs, totals);
}

// Folds the pieces' totals into the first piece's, and rounds those into the output.
void finish(const Operand& totals, const ReduceCall::Output& output) {
  const Operand first = totals.narrow(0, 0, 1);
  if (totals.sizes[0] > 1) {
    const Operand rest = totals.narrow(0, 1, totals.sizes[0] - 1);
    const Program& identity = formula_of([](Value x) { return x; }).program(totals.dtype);
    fold(identity, rest.sizes, {rest}, {{first, output.reducer}});
  }
  if (output.divisor == 1) {
    copy(first.select(0, 0), output.operand);
    return;
  }
  const Formula quotient = formula_of([](Value total, Value divisor) { return total / divisor; });
  run(MapCall{
      &quotient.program(DType::kFloat64), {first.select(0, 0), output.divisor}, {output.operand}});
}

}  // namespace

void run(const ReduceCall& call) {
  const Shape& output_sizes = call.outputs[0].operand.sizes;
  const Shape order = memory_order(call);
  const bool is_plain = plain_fold(*call.program, call.inputs, call.outputs[0].reducer).has_value();
  const Cut cut = choose_cut(call.sizes, output_sizes, order,
                             is_plain ? kPlainElementsPerPiece : kElementsPerPiece);
  const Shape sizes = join({{cut.is_reduced ? cut.pieces : 1}, output_sizes});
  const Shape strides = join({{product(output_sizes)}, strides_in_order(output_sizes, order)});

  SmallVector<ReduceCall::Output, 2> totals;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const DType dtype = total_dtype(call.program->instructions[call.program->outputs[i]].type);
    const Reducer reducer = call.outputs[i].reducer;
    totals.push_back({Operand::empty(sizes, strides, dtype, kCpu), reducer});
    fill(identity_of(reducer, dtype), totals[i].operand);
  }
  if (product(call.sizes) > 0) {
    parallel_tasks(cut.pieces, thread_count(),
                   [&](int64_t piece, int) { fold_piece(call, cut, piece, totals); });
  }
  for (size_t i = 0; i < totals.size(); ++i) finish(totals[i].operand, call.outputs[i]);
}

}  // namespace trivet::cpu
