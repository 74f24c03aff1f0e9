#include "kernels/onednn.h"

#include <fmt/core.h>

#include <array>
#include <dnnl.hpp>
#include <unordered_map>

// From omp.h, which is private to each compiler and so out of clang-tidy's reach.
extern "C" void omp_set_num_threads(int count);
extern "C" int omp_pause_resource_all(int kind);

namespace trivet::bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using Layout = memory::format_tag;
using Target = ConvolutionCall::Target;

constexpr auto kFloat = memory::data_type::f32;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::stream& stream() {
  static dnnl::stream only(engine());
  return only;
}

memory::dims dims_of(IntList values) { return {values.begin(), values.end()}; }

memory view_of(const Operand& operand) {
  return {{dims_of(operand.sizes), kFloat, dims_of(operand.strides)}, engine(), operand.data()};
}

void reorder(memory from, memory to) {
  dnnl::reorder(from, to).execute(stream(), from, to);
  stream().wait();
}

// The description is empty if oneDNN has no such kernel.
template <class Kind, class... Arguments, class... Hint>
typename Kind::primitive_desc describe(const std::tuple<Arguments...>& arguments,
                                       const Hint&... forward) {
  const auto make = [&](const auto&... values) -> typename Kind::primitive_desc {
#if DNNL_VERSION_MAJOR < 3
    return {typename Kind::desc(values...), engine(), forward..., true};
#else
    return {engine(), values..., forward..., dnnl::primitive_attr(), true};
#endif
  };
  return std::apply(make, arguments);
}

dnnl::primitive_desc describe(const ConvolutionCall& call, algorithm method, Layout images) {
  const auto image = [&](const Operand& operand) {
    // A few channels would be padded to a whole block.
    return memory::desc(dims_of(operand.sizes), kFloat,
                        operand.sizes[1] < 8 && images != Layout::nhwc ? Layout::any : images);
  };
  const memory::dims padding = dims_of(call.window.padding);
  const std::tuple arguments{method,
                             image(call.input),
                             memory::desc(dims_of(call.weight.sizes), kFloat, Layout::any),
                             image(call.output),
                             dims_of(call.window.stride),
                             padding,
                             padding};
  auto forward = describe<dnnl::convolution_forward>(
      std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training), arguments));
  if (!forward || call.target == Target::kOutput) return forward;
  if (call.target == Target::kInput) {
    return describe<dnnl::convolution_backward_data>(arguments, forward);
  }
  return describe<dnnl::convolution_backward_weights>(arguments, forward);
}

struct Argument {
  int role;
  Operand operand;
};

// The two sources, and then the result.
std::array<Argument, 3> arguments_of(const ConvolutionCall& call) {
  const Argument input{DNNL_ARG_SRC, call.input};
  const Argument weight{DNNL_ARG_WEIGHTS, call.weight};
  const Argument gradient{DNNL_ARG_DIFF_DST, call.output};
  if (call.target == Target::kOutput) return {input, weight, {DNNL_ARG_DST, call.output}};
  if (call.target == Target::kInput) return {gradient, weight, {DNNL_ARG_DIFF_SRC, call.input}};
  return {input, gradient, {DNNL_ARG_DIFF_WEIGHTS, call.weight}};
}

PeerKernel prepare(const ConvolutionCall& call, const dnnl::primitive_desc& description,
                   const std::string& name) {
  const std::array arguments = arguments_of(call);
  const Argument& target = arguments.back();
  std::unordered_map<int, memory> memories;
  std::vector<Operand> buffers;  // from Trivet's allocator, so that both sides get the same pages
  for (const Argument& argument : arguments) {
    const memory::desc layout = description.query_md(dnnl::query::exec_arg_md, argument.role);
    const auto bytes = static_cast<int64_t>(layout.get_size());
    buffers.push_back(Operand::empty({bytes}, DType::kUInt8, kCpu));
    memories[argument.role] = memory(layout, engine(), buffers.back().data());
    if (&argument != &target) reorder(view_of(argument.operand), memories[argument.role]);
  }
  const auto run = [primitive = dnnl::primitive(description), memories, buffers] {
    primitive.execute(stream(), memories);
    stream().wait();
  };
  const auto result = [written = memories[target.role], buffers, like = target.operand] {
    Operand copy = Operand::empty(like.sizes, like.strides, like.dtype, kCpu);
    reorder(written, view_of(copy));
    return copy;
  };
  return {name, run, result};
}

}  // namespace

std::vector<PeerKernel> onednn_kernels(const ConvolutionCall& call) {
  struct Way {
    const char* name;
    algorithm method;
    Layout images;
  };
  constexpr std::array kWays{Way{"channels-last", algorithm::convolution_direct, Layout::nhwc},
                             Way{"blocks of 16", algorithm::convolution_direct, Layout::nChw16c},
                             Way{"blocks of 8", algorithm::convolution_direct, Layout::nChw8c},
                             Way{"own choice", algorithm::convolution_direct, Layout::any},
                             Way{"Winograd", algorithm::convolution_winograd, Layout::any}};
  std::vector<PeerKernel> kernels;
  for (const Way& way : kWays) {
    const dnnl::primitive_desc description = describe(call, way.method, way.images);
    if (!description) continue;
    // A layout without a kernel of its own gets the reference code, which would take minutes.
    if (std::string_view(description.impl_info_str()).find("ref") != std::string::npos) continue;
    kernels.push_back(prepare(call, description, way.name));
  }
  return kernels;
}

std::string onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
}

void set_onednn_threads(int count) { omp_set_num_threads(count); }

void stop_onednn_threads() { omp_pause_resource_all(/*omp_pause_soft*/ 1); }

}  // namespace trivet::bench
