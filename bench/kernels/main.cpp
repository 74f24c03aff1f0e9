// Times each distinct convolution of ResNet-50 under Trivet and oneDNN, as a Markdown table.

#include <fmt/core.h>

#include <charconv>
#include <cstdio>
#include <random>
#include <regex>
#include <stdexcept>
#include <thread>

#include "base/thread_pool.h"
#include "kernel/submit.h"
#include "kernels/onednn.h"
#include "kernels/peak.h"
#include "kernels/timing.h"

namespace trivet::bench {
namespace {

using Target = ConvolutionCall::Target;

constexpr const char* kUsage = R"(usage: bench_kernels [FILTER] [OPTION...]

  FILTER         a regular expression for the rows, as in "3x3/1.*weight"
  --batch N      images in a batch (16)
  --size N       their side (224)
  --seconds S    for each timing (0.1)
  --alone        leaves oneDNN out, as for a profile
)";

constexpr const char* kMethod = R"(
A time is the best of several runs. Trivet gets channels-last images and PyTorch's weights, and its
time includes any packing that it does not cache. oneDNN gets the fastest of its layouts for each
row, and its reorders, those of the weights too, are not timed. A rate counts the operations of the
plain definition, so Winograd, or skipping the padding, can exceed the peak.
)";

struct Options {
  std::regex filter{""};
  int64_t batch = 16;
  int64_t size = 224;
  double seconds = 0.1;
  bool alone = false;
};

struct Layer {
  int64_t side;  // of the input
  int64_t inputs;
  int64_t outputs;
  int64_t kernel;
  int64_t stride;

  int64_t output_side() const { return ceil_div(side, stride); }
  bool operator==(const Layer&) const = default;
};

struct CountedLayer {
  Layer layer;
  int count;
};

std::vector<CountedLayer> resnet50_layers(int64_t size) {
  std::vector<CountedLayer> layers;
  const auto add = [&](const Layer& layer) {
    auto known = std::ranges::find(layers, layer, &CountedLayer::layer);
    if (known == layers.end()) known = layers.insert(known, {layer, 0});
    ++known->count;
    return layer.output_side();
  };
  int64_t side = ceil_div(add({size, 3, 64, 7, 2}), 2);
  int64_t channels = 64;
  int64_t width = 64;
  for (const int depth : {3, 4, 6, 3}) {
    for (int block = 0; block < depth; ++block) {
      const int64_t stride = block == 0 && width > 64 ? 2 : 1;
      if (block == 0) add({side, channels, 4 * width, 1, stride});
      add({side, channels, width, 1, 1});
      side = add({side, width, width, 3, stride});
      channels = 4 * width;
      add({side, width, channels, 1, 1});
    }
    width *= 2;
  }
  return layers;
}

Operand random_operand(IntList sizes, IntList order) {
  Operand operand = Operand::empty(sizes, strides_in_order(sizes, order), DType::kFloat32, kCpu);
  constexpr int64_t kPeriod = 10007;  // a prime, so that no row repeats the one before it
  std::minstd_rand random(operand.numel());
  std::uniform_real_distribution<float> uniform(-1, 1);
  float* data = operand.data<float>();
  for (int64_t i = 0, count = operand.numel(); i < count; ++i) {
    data[i] = i < kPeriod ? uniform(random) : data[i - kPeriod];
  }
  return operand;
}

// In the layouts of a training step, where only the pictures themselves are not channels-last.
ConvolutionCall make_call(const Layer& layer, Target target, int64_t batch) {
  const Shape planes{0, 1, 2, 3};
  const Shape channels_last{0, 2, 3, 1};
  const auto [side, inputs, outputs, kernel, stride] = layer;
  return {target,
          random_operand({batch, inputs, side, side}, inputs == 3 ? planes : channels_last),
          random_operand({outputs, inputs, kernel, kernel}, planes),
          random_operand({batch, outputs, layer.output_side(), layer.output_side()}, channels_last),
          {},
          {Shape(2, kernel), Shape(2, stride), Shape(2, kernel / 2), Shape(2, 1)},
          1};
}

const Operand& result_of(const ConvolutionCall& call) {
  if (call.target == Target::kWeight) return call.weight;
  return call.target == Target::kOutput ? call.output : call.input;
}

// Of two dense operands in one layout.
bool agree(const Operand& first, const Operand& second) {
  const float* a = first.data<float>();
  const float* b = second.data<float>();
  double errors = 0;
  double squares = 0;
  for (int64_t i = 0, count = first.numel(); i < count; ++i) {
    errors += (a[i] - b[i]) * (a[i] - b[i]);
    squares += b[i] * b[i];
  }
  return std::sqrt(errors) <= 1e-3 * std::sqrt(squares);
}

struct Times {
  double own = HUGE_VAL;
  double peer = HUGE_VAL;
  std::string peer_kernel;
  bool values_agree = true;
};

Times time_both(const ConvolutionCall& call, const Options& options) {
  const auto own = [&] { submit(ConvolutionCall(call)); };
  if (options.alone) return {best_time(own, options.seconds)};
  Times times;
  PeerKernel fastest;
  for (PeerKernel& kernel : onednn_kernels(call)) {
    const double seconds = best_time(kernel.run, 0);
    if (seconds >= times.peer) continue;
    times.peer = seconds;
    fastest = std::move(kernel);
  }
  // Taking turns spreads the machine's slow spells over both.
  constexpr int kRounds = 2;
  for (int round = 0; round < kRounds; ++round) {
    stop_onednn_threads();
    times.own = std::min(times.own, best_time(own, options.seconds / kRounds));
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // Trivet's threads stop spinning
    times.peer = std::min(times.peer, best_time(fastest.run, options.seconds / kRounds));
  }
  times.peer_kernel = fastest.name;
  times.values_agree = agree(result_of(call), fastest.result());
  stop_onednn_threads();
  return times;
}

struct Total {
  double operations = 0;
  double own = 0;
  double peer = 0;
};

void print_row(std::string_view name, int count, const Total& work, double peak,
               std::string_view note) {
  const auto cells = [&](double seconds) -> std::string {
    if (std::isinf(seconds)) return "| |";
    const double rate = work.operations / seconds;
    return fmt::format("{:7.2f} | {:4.0f} | {:3.0f}%", 1e3 * seconds, rate / 1e9,
                       100 * rate / peak);
  };
  const std::string ratio =
      std::isinf(work.peer) ? "" : fmt::format("{:.2f}x", work.peer / work.own);
  fmt::print("| {:40} | {:3} | {} | {} | {} | {} |\n", name, count, cells(work.own),
             cells(work.peer), ratio, note);
  static_cast<void>(std::fflush(stdout));
}

// Returns whether all values agree.
bool run_pass(Target target, std::string_view pass, const Options& options, double peak) {
  Total total;
  int layers = 0;
  bool all_agree = true;
  for (const auto& [layer, count] : resnet50_layers(options.size)) {
    if (layer.inputs == 3 && target == Target::kInput) continue;  // pictures need no gradient
    const std::string name =
        fmt::format("{0}x{0}/{1} {2}>{3} at {4} {5}", layer.kernel, layer.stride, layer.inputs,
                    layer.outputs, layer.side, pass);
    if (!std::regex_search(name, options.filter)) continue;
    const ConvolutionCall call = make_call(layer, target, options.batch);
    const double operations = 2.0 * call.output.numel() * call.weight.strides[0];
    const Times times = time_both(call, options);
    print_row(name, count, {operations, times.own, times.peer}, peak,
              times.values_agree ? times.peer_kernel : "THE VALUES DIFFER");
    total = {total.operations + count * operations, total.own + count * times.own,
             total.peer + count * times.peer};
    layers += count;
    all_agree &= times.values_agree;
  }
  if (layers > 0) print_row(fmt::format("**All these, {}**", pass), layers, total, peak, "");
  return all_agree;
}

template <class T>
T positive_number(std::string_view flag, std::string_view text) {
  T value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ptr != text.end() || !(value > 0)) {
    throw std::invalid_argument(fmt::format("{} takes a positive number, got '{}'", flag, text));
  }
  return value;
}

Options parse(const std::vector<std::string_view>& words) {
  Options options;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const auto value = [&] { return ++i < words.size() ? words[i] : ""; };
    if (word == "--batch") {
      options.batch = positive_number<int64_t>(word, value());
    } else if (word == "--size") {
      options.size = positive_number<int64_t>(word, value());
    } else if (word == "--seconds") {
      options.seconds = positive_number<double>(word, value());
    } else if (word == "--alone") {
      options.alone = true;
    } else if (word.starts_with('-')) {
      throw std::invalid_argument(kUsage);
    } else {
      options.filter = std::string(word);
    }
  }
  return options;
}

bool run(const Options& options) {
  set_onednn_threads(thread_count());
  const double peak = measure_peak();
  fmt::print("ResNet-50, {0} images of {1}x{1}, float32, {2} threads, oneDNN {3}. ", options.batch,
             options.size, thread_count(), onednn_version());
  fmt::print("The measured peak is {:.0f} GFLOP/s.\n\n", peak / 1e9);
  fmt::print(
      "| Kernel/stride, channels, side, pass | Layers | Trivet, ms | GFLOP/s | Of peak "
      "| oneDNN, ms | GFLOP/s | Of peak | Speed-up | oneDNN's layout |\n"
      "|---|--:|--:|--:|--:|--:|--:|--:|--:|---|\n");
  bool all_agree = run_pass(Target::kOutput, "forward", options, peak);
  all_agree &= run_pass(Target::kInput, "input gradient", options, peak);
  all_agree &= run_pass(Target::kWeight, "weight gradient", options, peak);
  fmt::print("{}The peak at the end is {:.0f} GFLOP/s.\n", kMethod, measure_peak() / 1e9);
  return all_agree;
}

}  // namespace
}  // namespace trivet::bench

int main(int count, char** words) {
  try {
    return trivet::bench::run(trivet::bench::parse({words + 1, words + count})) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
