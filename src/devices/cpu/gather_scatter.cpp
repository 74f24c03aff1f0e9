#include "base/element.h"
#include "devices/cpu/combine.h"
#include "devices/cpu/indexed_loops.h"
#include "devices/cpu/kernels.h"

namespace trivet::cpu {
namespace {

using Plane = IndexedLoops::Plane;
using PlaneKernel = void (*)(const Plane&);

// Moving an element needs only its size.
template <class Visitor>
PlaneKernel visit_word(DType dtype, const Visitor& visit) {
  switch (size_of(dtype)) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

template <class T>
void gather(const Plane& plane) {
  for_each_pair<T>(plane, [](T& output, T source) { output = source; });
}

template <class T>
void assign(const Plane& plane) {
  for_each_pair<T>(plane, [](T update, T& destination) { destination = update; });
}

template <class T>
T combine_elements(Reducer reducer, T a, T b) {
  using Floating = std::conditional_t<kIsHalf<T>, float, T>;
  using Compute = std::conditional_t<std::is_floating_point_v<Floating>, Floating, int64_t>;
  return convert<T>(combine(reducer, convert<Compute>(a), convert<Compute>(b)));
}

// Gradients are sums, so those get loops of their own, which the compiler vectorizes.
template <class T>
void add(const Plane& plane) {
  for_each_pair<T>(plane, [](T term, T& sum) { sum = combine_elements(Reducer::kSum, sum, term); });
}

template <class T>
void reduce(const Plane& plane, Reducer reducer) {
  for_each_pair<T>(plane,
                   [=](T update, T& total) { total = combine_elements(reducer, total, update); });
}

}  // namespace

void run(const GatherCall& call) {
  const PlaneKernel kernel = visit_word(call.output.dtype, []<class T>(T) { return &gather<T>; });
  IndexedLoops(call.output, call.source, call.indices, call.rule).read(kernel);
}

void run(const ScatterCall& call) {
  const IndexedLoops loops(call.updates, call.destination, call.indices, call.rule);
  const DType dtype = call.destination.dtype;
  if (!call.reducer) return loops.write(visit_word(dtype, []<class T>(T) { return &assign<T>; }));
  if (call.reducer == Reducer::kSum) {
    return loops.write(visit_element(dtype, []<class T>(T) { return &add<T>; }));
  }
  const auto kernel = visit_element(dtype, []<class T>(T) { return &reduce<T>; });
  loops.write([&](const Plane& plane) { kernel(plane, *call.reducer); });
}

}  // namespace trivet::cpu
