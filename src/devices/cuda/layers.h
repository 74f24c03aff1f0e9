#pragma once

// The calls that run on cuDNN. Each layer has a file, and layers.cpp has what they share.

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
  std::optional<Refusal> run(const BatchNormCall& call);
  std::optional<Refusal> run(const BatchNormGradientCall& call);

  void shut_down() noexcept { cudnn_.shut_down(); }

 private:
  // Null if there is none.
  const char* objection_to(const ConvolutionCall& call) const;
  const char* objection_to(const Attention& attention) const;
  static const char* objection_to_batch_norm(const Operand& input);

  // The operand itself if it is aligned, has these sizes and is dense in this order. Or else new
  // memory that is.
  static Operand place_for(const Operand& operand, IntList sizes, IntList order);
  static Operand place_for(const Operand& operand) {
    return place_for(operand, operand.sizes, all_dims(operand.rank()));
  }
  // Its place, which holds its elements and zeros beyond them.
  Operand read(const Operand& input, IntList sizes, IntList order);
  Operand read(const Operand& input) { return read(input, input.sizes, all_dims(input.rank())); }
  // From an output's place, adding any bias to each channel.
  void write_back(const Operand& result, const Operand& output, const Operand& bias = {});

  Operand read_parameter(const Operand& parameter, double absent, const Operand& mean);
  // Gives the problem its operands, which have one rank.
  std::optional<Refusal> run_channels_last(Problem problem, List<Operand> inputs,
                                           List<Operand> outputs,
                                           FunctionRef<void(Graph&)> describe);

  Context& context_;
  gpu::Runner& runner_;
  const Options& options_;
  Cudnn cudnn_;
};

}  // namespace trivet::cuda
