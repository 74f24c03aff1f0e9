// A thread folds its share of a piece, a team folds its threads' totals in shared memory, and
// another launch folds the pieces. Nothing is atomic, so a result is the same every time.

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "devices/gpu/kernels.h"
#include "devices/gpu/program_code.h"

namespace trivet::gpu {
namespace {

// Half of what every OpenCL device has.
constexpr int64_t kSharedBytes = 16 << 10;

// A thread's lanes lie along its row, and end as one total, or across KEPT rows.
constexpr const char* kReduce = R"($declare
  LOCATE(rows, row, row_at);
  for (Index term = begin + member; term < end; term += team_size) {
    LOCATE(terms, term, at);
    UNROLL for (int i = 0; i < terms_operands; ++i) at[i] += row_at[i];
    const Index lane_count = lesser(LANES, width - at[terms_operands - 1]);
$accumulate  }
$share
  for (Index half_team = team_size / 2; half_team > 0; half_team /= 2) {
    BARRIER();
    const Index partner = THREAD + half_team * member_stride;
    if (member < half_team) UNROLL for (int lane = 0; lane < KEPT; ++lane) {$fold
    }
  }
  if (!has_row || member != 0) return;
  for (int lane = 0; lane < lesser(KEPT, width - row_at[terms_operands - 1]); ++lane) {$finish
  }
)";

// The parts of that which are repeated for each output.
constexpr const char* kDeclare = R"(
  SHARED $T shared$i[KEPT][GROUP_SIZE];
  $T total$i[LANES];
  UNROLL for (int lane = 0; lane < LANES; ++lane) total$i[lane] = identity$i;)";
constexpr const char* kAccumulate =
    "    if (lane < lane_count) total$i[lane] = $combine(reducer$i, total$i[lane], $term);\n";
constexpr const char* kShare = R"(
  UNROLL for (int lane = KEPT; lane < LANES; ++lane) {
    total$i[0] = $combine(reducer$i, total$i[0], total$i[lane]);
  }
  UNROLL for (int lane = 0; lane < KEPT; ++lane) shared$i[lane][THREAD] = total$i[lane];)";
constexpr const char* kFold = R"(
      shared$i[lane][THREAD] = $combine(reducer$i, shared$i[lane][THREAD], shared$i[lane][partner]);)";
constexpr const char* kFinish = R"(
    $store(output$i, output_dtype$i,
           row_at[terms_operands + $i] + lane * output_stride$i + piece * piece_stride,
           shared$i[lane][THREAD] / divisor$i);)";

DType result_type(const Program& program, size_t output) {
  return program.instructions[program.outputs[output]].type;
}

Shape reversed(Shape items) {
  std::ranges::reverse(items);
  return items;
}

// Reduces each term, in the type of that result of `program`, into its output.
void reduce_terms(Context& context, const Program& program, List<Operand> terms,
                  const SmallVector<ReduceCall::Output, 2>& outputs);

// In both nests the streams are followed by the column. The outputs come last in `rows_`.
class Reduction {
 public:
  // The program of a general one only loads, and its dtypes and reducers are arguments.
  Reduction(Context& context, const ReduceCall& call, bool is_general)
      : context_(context),
        call_(call),
        is_general_(is_general),
        code_(*call.program, call.inputs),
        outputs_(call.outputs) {
    const int64_t rank = std::ssize(call.sizes);
    const Shape& kept = call.outputs[0].operand.sizes;
    Shape reduced = call.sizes;
    for (int64_t dim = 0; dim < rank; ++dim) reduced[dim] /= kept[dim];
    SmallVector<Shape, 4> strides = code_.strides(rank);
    column_ = strides.size();
    strides.emplace_back(rank, 0);
    const size_t leader = code_.largest_stream();
    terms_ = Nest::following(leader, reduced, strides);
    for (const ReduceCall::Output& output : call.outputs) strides.push_back(output.operand.strides);
    rows_ = Nest::following(leader, kept, strides);

    const int64_t along = std::abs(terms_.strides[leader][0]);
    const int64_t across = std::abs(rows_.strides[leader][0]);
    is_along_rows_ = across == 0 || (along != 0 && along <= across);
  }

  void run() {
    const int lanes = choose_lanes();
    const auto packs = [&](const Nest& nest) {
      const int64_t width = nest.sizes[0];
      return &nest == &inner() ? nest.count() / width * ceil_div(width, lanes) : nest.count();
    };
    const Teams teams(context_.capabilities().group_size, packs(rows_), packs(terms_),
                      is_along_rows_);
    const SmallVector<ReduceCall::Output, 2> finals = divert_outputs(teams.pieces);
    launch(teams, lanes);
    if (finals.empty()) return;
    SmallVector<Operand, 2> totals;
    for (const ReduceCall::Output& output : outputs_) totals.push_back(output.operand);
    reduce_terms(context_, *call_.program, totals, finals);
  }

 private:
  // The nest that the lanes are in.
  Nest& inner() { return is_along_rows_ ? terms_ : rows_; }

  int choose_lanes() {
    if (is_general_) return 1;
    int lanes = code_.best_lanes(inner().inner_strides());
    int64_t bytes = 0;
    for (size_t i = 0; i < outputs_.size(); ++i) bytes += size_of(result_type(*call_.program, i));
    bytes *= context_.capabilities().group_size;
    while (!is_along_rows_ && lanes > 1 && lanes * bytes > kSharedBytes) lanes /= 2;
    return lanes;
  }

  // With several pieces, this launch writes their totals. Returns what the next one writes.
  SmallVector<ReduceCall::Output, 2> divert_outputs(int64_t pieces) {
    SmallVector<ReduceCall::Output, 2> finals;
    const Shape sizes = reversed(rows_.sizes);
    for (size_t i = 0; pieces > 1 && i < outputs_.size(); ++i) {
      Shape& strides = rows_.strides[column_ + 1 + i];
      Operand& output = finals.emplace_back(outputs_[i]).operand;
      output = output.restrided(sizes, reversed(strides)).unsqueeze(0);
      outputs_[i].operand = context_.empty(join({{pieces}, sizes}), result_type(*call_.program, i));
      outputs_[i].divisor = 1;
      strides = reversed(contiguous_strides(sizes));
    }
    return finals;
  }

  void launch(const Teams& teams, int lanes) {
    Launch launch(context_, is_general_ ? "reduce terms" : "reduce");
    launch.teams(teams);
    launch.constant("KEPT", is_along_rows_ ? 1 : lanes);
    launch.index("width", inner().sizes[0]);
    launch.index("piece_stride", rows_.count());
    for (int64_t i = 0; i < std::ssize(outputs_); ++i) {
      const auto& [operand, reducer, divisor] = outputs_[i];
      const DType type = result_type(*call_.program, i);
      launch.bytes({"output", i}, operand);
      launch.option({"output_dtype", i}, operand.dtype);
      launch.index({"output_stride", i}, rows_.strides[column_ + 1 + i][0]);
      launch.option({"reducer", i}, reducer, /*is_constant=*/!is_general_);
      launch.number({"identity", i}, identity_of(reducer, type), type);
      launch.number({"divisor", i}, divisor, type);
    }
    const Shape lane_strides = inner().inner_strides();
    inner().strides[column_][0] = 1;
    inner().pack(lanes);
    launch.nest("rows", rows_.pad(kUsualRank));
    launch.nest("terms", terms_.pad(is_general_ ? kUsualRank : 1));
    if (is_general_) {
      launch.constant("LANES", 1);
      for (int64_t i = 0; i < std::ssize(call_.inputs); ++i) {
        launch.bytes({"input", i}, call_.inputs[i].operand);
        launch.option({"input_dtype", i}, call_.inputs[i].operand.dtype);
      }
    } else {
      code_.add_arguments(launch, lanes, lane_strides, {&rows_, &terms_});
    }
    launch.run(teams.groups, [&](Source& source) { return write(source); });
  }

  std::string write(Source& source) const {
    const auto for_each_output = [&](const char* part) {
      std::string text;
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const DType type = result_type(*call_.program, i);
        const std::string term = is_general_ ? fmt::format("{0}(input{1}, input_dtype{1}, at[{1}])",
                                                           source.load(type), i)
                                             : fmt::format("v{}", call_.program->outputs[i]);
        text += substitute(part, {{"i", std::to_string(i)},
                                  {"T", type_name(type)},
                                  {"term", term},
                                  {"combine", source.combination(type)},
                                  {"store", source.store(type)}});
      }
      return text;
    };
    const std::string accumulate = for_each_output(kAccumulate);
    return substitute(kReduce,
                      {{"declare", for_each_output(kDeclare)},
                       {"accumulate", is_general_ ? "    const int lane = 0;\n" + accumulate
                                                  : code_.statements(source, accumulate)},
                       {"share", for_each_output(kShare)},
                       {"fold", for_each_output(kFold)},
                       {"finish", for_each_output(kFinish)}});
  }

  Context& context_;
  const ReduceCall& call_;
  bool is_general_;
  ProgramCode code_;
  SmallVector<ReduceCall::Output, 2> outputs_;
  size_t column_;
  Nest rows_;
  Nest terms_;
  bool is_along_rows_;
};

void reduce_terms(Context& context, const Program& program, List<Operand> terms,
                  const SmallVector<ReduceCall::Output, 2>& outputs) {
  Program loads;
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto number = static_cast<uint16_t>(i);
    loads.instructions.push_back({Opcode::kLoad, result_type(program, i), {number}});
    loads.outputs.push_back(number);
  }
  const ReduceCall call{&loads, terms[0].sizes, MapInputs(terms.begin(), terms.end()), outputs};
  Reduction(context, call, /*is_general=*/true).run();
}

// The program's results as operands, which are its own inputs if it only loads those.
SmallVector<Operand, 1> terms_of(Context& context, const ReduceCall& call) {
  const Program& program = *call.program;
  SmallVector<Operand, 1> terms;
  for (const uint16_t output : program.outputs) {
    const auto& [opcode, type, operands] = program.instructions[output];
    if (opcode != Opcode::kLoad || !call.inputs[operands[0]].operand.defined()) break;
    terms.push_back(call.inputs[operands[0]].operand.expand(call.sizes));
  }
  if (terms.size() == call.outputs.size()) return terms;
  terms.clear();
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    terms.push_back(context.empty(call.sizes, result_type(program, i)));
  }
  run(context, MapCall{&program, call.inputs, terms});
  return terms;
}

}  // namespace

void run(Context& context, const ReduceCall& call) {
  if (!context.is_small(product(call.sizes))) {
    return Reduction(context, call, /*is_general=*/false).run();
  }
  reduce_terms(context, *call.program, terms_of(context, call), call.outputs);
}

Scalar identity_of(Reducer reducer, DType type) {
  if (reducer == Reducer::kSum || reducer == Reducer::kProduct) return reducer == Reducer::kProduct;
  if (is_floating(type)) return reducer == Reducer::kMax ? -HUGE_VAL : HUGE_VAL;
  return reducer == Reducer::kMax ? INT64_MIN : INT64_MAX;
}

}  // namespace trivet::gpu
