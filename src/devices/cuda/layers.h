#pragma once

// Convolution and attention on cuDNN.

#include "devices/cuda/cudnn.h"
#include "devices/cuda/options.h"
#include "devices/gpu/runner.h"

namespace trivet::cuda {

class Layers {
 public:
  Layers(Context& context, gpu::Runner& runner, const Options& options)
      : context_(context), runner_(runner), options_(options), cudnn_(context) {}

  static void add_rows(DeviceLimits& limits);
  // What can be told without asking cuDNN. Nothing for the other kinds of call.
  std::optional<Refusal> declines(const Call& call) const;

  std::optional<Refusal> run(const ConvolutionCall& call);
  std::optional<Refusal> run(const AttentionCall& call);
  std::optional<Refusal> run(const AttentionGradientCall& call);

  void shut_down() noexcept { cudnn_.shut_down(); }

 private:
  const char* objection_to(const ConvolutionCall& call) const;
  const char* objection_to(const Attention& attention) const;
  Operand read(const Operand& input, IntList sizes, IntList order);
  Operand read(const Operand& input) { return read(input, input.sizes, all_dims(input.rank())); }
  void write_back(const Operand& result, const Operand& output, const Operand& bias = {});

  Context& context_;
  gpu::Runner& runner_;
  const Options& options_;
  Cudnn cudnn_;
};

}  // namespace trivet::cuda
