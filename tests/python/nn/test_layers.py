"""Each layer is built under one seed in both frameworks, and must be the same in every respect."""

import copy
import io

import numpy as np
import pytest
import torch
from oracle import (
    assert_same,
    bools,
    differentiate,
    flatten,
    floats,
    indices,
    make_tensor,
    positive,
)

import trivet

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS, LINE, IMAGE, VOLUME = floats(5, 4), floats(3, 4, 7), floats(3, 4, 6, 8), floats(2, 4, 4, 5, 6)
STEPS, MEMORY, STATE = floats(5, 3, 4), floats(6, 3, 4), floats(3, 6)
LABELS, CHANCES = indices(5, bound=4), floats(5, 4, low=0.05, high=0.95)
SPATIAL = {"1d": LINE, "2d": IMAGE, "3d": VOLUME}
# Bookkeeping of PyTorch's that is not in its pickles, or only in those of an unused lazy layer.
PRIVATE = {"_flat_weight_refs", "_load_hook"}


def layer(source, *inputs, random=False):
    """`source` is evaluated among the names of `nn`. A `random` layer is compared in eval mode."""
    return pytest.param(source, inputs, random, id=source)


def in_each_rank(*sources, random=False):
    return [
        layer(source.replace("Nd", rank), input, random=random)
        for source in sources
        for rank, input in SPATIAL.items()
    ]


def on(*inputs, sources, random=False):
    return [layer(source.strip(), *inputs, random=random) for source in sources.split(";")]


LAYERS = [
    *on(
        ROWS,
        sources="""Identity(1, a=2); Linear(4, 3); Linear(4, 3, bias=False); LazyLinear(3);
        ReLU(); ReLU(True); ReLU6(); ReLU6(True); LeakyReLU(0.2, True); ELU(0.5); CELU(2.0, True);
        SELU(); SiLU(True); Mish(); GELU(); GELU("tanh"); Hardsigmoid(True); Hardswish();
        Hardtanh(-0.5, 1); Threshold(0.1, 2); PReLU(); PReLU(4, 0.1); Softplus(2); Sigmoid();
        Tanh(); LogSigmoid(); Softsign(); Tanhshrink(); Hardshrink(); Softshrink(0.3); GLU();
        Softmax(); Softmax(0); LogSoftmax(-1); Softmin(1); BatchNorm1d(4); LayerNorm(4);
        LayerNorm([5, 4], bias=False); LayerNorm(4, 0.1, False); RMSNorm(4); Unflatten(1, (2, -1));
        Sequential(Linear(4, 6), Sequential(ReLU(), Linear(6, 2))); DataParallel(Linear(4, 2))""",
    ),
    *on(ROWS, random=True, sources="Dropout(0.3, True); AlphaDropout(); RReLU()"),
    *on(
        IMAGE,
        sources="""Softmax2d(); Flatten(); Flatten(0, 2); GroupNorm(2, 4);
        GroupNorm(4, 4, affine=False); LocalResponseNorm(3); SyncBatchNorm(4); PixelShuffle(2);
        PixelUnshuffle(2); ChannelShuffle(2); Unfold(3, padding=1); Upsample(scale_factor=2);
        Upsample((7, 5), mode="bicubic"); UpsamplingNearest2d(9); UpsamplingBilinear2d(None, 2);
        AdaptiveAvgPool2d((None, 3)); AvgPool2d(2, divisor_override=3); ZeroPad2d((1, 0, 2, -1));
        Conv2d(4, 2, (2, 4), padding="same", padding_mode="circular"); Conv2d(4, 2, [1, 3], (2, 1));
        BatchNorm2d(4, momentum=None); BatchNorm2d(4, affine=False, track_running_stats=False);
        BatchNorm2d(4, bias=False); InstanceNorm2d(4, affine=True, track_running_stats=True);
        InstanceNorm3d(3)""",
    ),
    *in_each_rank(
        "ConvNd(4, 6, 3)",
        "ConvNd(4, 6, 2, 2, 1, 2, 2, False)",
        "ConvNd(4, 2, 3, padding='same')",
        "ConvNd(4, 2, 3, padding=1, padding_mode='reflect')",
        "ConvTransposeNd(4, 6, 3, 2, 1, 1, 2)",
        "LazyConvNd(3, 2)",
        "LazyConvTransposeNd(3, 2, 2)",
        "LazyInstanceNormNd()",
        "BatchNormNd(4)",
        "LazyBatchNormNd()",
        "InstanceNormNd(4)",
        "MaxPoolNd(3, 2, 1, ceil_mode=True)",
        "MaxPoolNd(2, return_indices=True)",
        "AvgPoolNd(3, 2, 1)",
        "AvgPoolNd(2)",
        "LPPoolNd(2, 2)",
        "AdaptiveAvgPoolNd(3)",
        "AdaptiveMaxPoolNd(3, True)",
        "ZeroPadNd(1)",
        "ConstantPadNd(1, 2.5)",
        "ReflectionPadNd(2)",
        "ReplicationPadNd(2)",
        "CircularPadNd(1)",
    ),
    *in_each_rank("DropoutNd()", "FeatureAlphaDropout(0.2)", random=True),
    layer("FractionalMaxPool2d(2, (3, 4), return_indices=True)", IMAGE),
    layer("FractionalMaxPool3d(2, output_ratio=0.5)", VOLUME),
    layer("MaxUnpool1d(2)", floats(3, 4, 1), indices(3, 4, 1, bound=2)),
    layer("Fold((4, 5), 2)", floats(2, 8, 12)),
    layer("Bilinear(4, 3, 2)", ROWS, floats(5, 3)),
    *on(
        indices(3, 5, bound=7),
        sources="""Embedding(7, 3); Embedding(7, 3, -1, 1.0, 1.0, True);
        Embedding.from_pretrained(t.randn(7, 2)); EmbeddingBag(7, 3, mode="sum", padding_idx=2);
        EmbeddingBag.from_pretrained(t.randn(7, 2), freeze=False)""",
    ),
    *on(
        STEPS,
        sources="""RNN(4, 6); RNN(4, 6, 2, "relu", False); GRU(4, 6, batch_first=True);
        LSTM(4, 6, 2, bidirectional=True); LSTM(4, 6, 2, proj_size=3)""",
    ),
    layer("GRU(4, 6, 2, dropout=0.5)", STEPS, floats(2, 3, 6), random=True),
    *on(
        ROWS,
        sources="LSTM(4, 6); GRU(4, 2, batch_first=True); LSTMCell(4, 6); GRUCell(4, 6, False)",
    ),
    *on(floats(3, 4), STATE, sources="RNNCell(4, 6); RNNCell(4, 6, False, 'relu'); GRUCell(4, 6)"),
    *on(floats(4), sources="LSTMCell(4, 5); RNNCell(4, 5)"),
    layer("MultiheadAttention(4, 2)", STEPS, MEMORY, MEMORY),
    layer("MultiheadAttention(4, 2, batch_first=True, bias=False)", STEPS, STEPS, STEPS),
    layer("MultiheadAttention(4, 2, 0.0, True, True, True, 3)", STEPS, floats(6, 3, 3), MEMORY),
    layer("TransformerEncoderLayer(4, 2, 8)", STEPS, floats(5, 5), random=True),
    layer("TransformerEncoderLayer(4, 2, 8, 0.0, 'gelu', norm_first=True, bias=False)", STEPS),
    layer("TransformerEncoderLayer(4, 2, 8, 0.0, SiLU())", STEPS),
    layer("TransformerDecoderLayer(4, 2, 8, 0.0, 'gelu')", STEPS, MEMORY),
    layer("TransformerEncoder(TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True), 2)", STEPS),
    layer("Transformer(4, 2, 2, 1, 8, 0.0)", MEMORY, STEPS),
    *on(
        ROWS,
        ROWS,
        sources="""L1Loss(); MSELoss(reduction="sum"); MSELoss(reduce=False);
        L1Loss(size_average=False); SmoothL1Loss(beta=0.5); HuberLoss(delta=0.7);
        PairwiseDistance(); CosineSimilarity(); PoissonNLLLoss();
        KLDivLoss(reduction="batchmean", log_target=True)""",
    ),
    *on(ROWS, floats(5, 4, grad=False), sources="SoftMarginLoss(); HingeEmbeddingLoss(0.5)"),
    *on(
        ROWS,
        LABELS,
        sources="""CrossEntropyLoss(); CrossEntropyLoss(t.rand(4), ignore_index=1);
        CrossEntropyLoss(label_smoothing=0.1); NLLLoss(t.rand(4)); MultiMarginLoss(2);
        LinearCrossEntropyLoss(4, 4, bias=True); AdaptiveLogSoftmaxWithLoss(4, 4, [1, 3], 1.5)""",
    ),
    layer("MultiLabelMarginLoss()", ROWS, indices(5, 4, bound=4)),
    layer("TripletMarginWithDistanceLoss(swap=True)", ROWS, ROWS, ROWS),
    *on(
        CHANCES,
        CHANCES,
        sources="""BCELoss(); BCEWithLogitsLoss(pos_weight=t.rand(4));
        MultiLabelSoftMarginLoss()""",
    ),
    layer("GaussianNLLLoss(full=True)", ROWS, ROWS, positive(5, 4)),
    layer("MarginRankingLoss(0.2)", floats(5), floats(5), floats(5, grad=False)),
    layer("CosineEmbeddingLoss()", ROWS, ROWS, bools(5)),
    layer("TripletMarginLoss(swap=True)", ROWS, ROWS, ROWS),
    layer("CTCLoss(3)", STEPS, indices(3, 2, bound=3), indices(3, bound=1), indices(3, bound=1)),
]

HOOKED = on(
    IMAGE,
    sources="""utils.weight_norm(Conv2d(4, 2, 3));
    utils.weight_norm(Linear(8, 2), dim=None); utils.spectral_norm(ConvTranspose2d(4, 2, 3));
    utils.remove_weight_norm(utils.weight_norm(Linear(8, 2), dim=1));
    utils.remove_spectral_norm(utils.spectral_norm(Linear(8, 2)))""",
)
# Each of these has a class of its own, which no pickle can name.
PARAMETRIZED = on(
    IMAGE,
    sources="""utils.parametrizations.weight_norm(Conv2d(4, 2, 3));
    utils.parametrizations.spectral_norm(Conv2d(4, 2, 3));
    utils.parametrize.register_parametrization(Linear(8, 2), "bias", Tanh());
    utils.parametrize.remove_parametrizations(
        utils.parametrizations.spectral_norm(Linear(8, 2)), "weight")""",
)


def build(t, source):
    t.default_generator.manual_seed(0)
    return eval(source, {**vars(t.nn), "t": t})


def run(t, module, inputs):
    """The outputs, and the gradients of the inputs and the parameters."""
    rng = np.random.default_rng(0)
    tensors = [make_tensor(t, x.draw(rng, 0), x.dtype).requires_grad_(x.grad) for x in inputs]
    t.default_generator.manual_seed(1)
    outputs = flatten(module(*(tensor.clone() for tensor in tensors)))
    leaves = [leaf for leaf in (*tensors, *module.parameters()) if leaf.requires_grad]
    return outputs + differentiate(t, outputs, leaves, create_graph=False)


def assert_same_results(own, peer, inputs):
    for got, want in zip(run(trivet, own, inputs), run(torch, peer, inputs), strict=True):
        assert_same(got, want)


def assert_same_state(own, peer):
    assert repr(own) == repr(peer)
    got, want = own.state_dict(), peer.state_dict()
    assert list(got) == list(want)
    assert got._metadata == want._metadata
    for key in want:
        assert_same(got[key], want[key], key)


def settings(module):
    plain = (bool, int, float, str, tuple, type(None))
    items = vars(module).items()
    return {
        key: value if isinstance(value, plain) else ...
        for key, value in items
        if key not in PRIVATE
    }


@pytest.mark.parametrize(("source", "inputs", "random"), LAYERS + HOOKED + PARAMETRIZED)
def test_matches_pytorch(source, inputs, random):
    own, peer = build(trivet, source), build(torch, source)
    assert repr(own) == repr(peer)
    for training in (False,) if random else (True, True, False):
        assert_same_results(own.train(training), peer.train(training), inputs)
        assert_same_state(own, peer)


@pytest.mark.parametrize(("source", "inputs", "random"), LAYERS)
def test_has_pytorchs_attributes(source, inputs, random):
    own, peer = build(trivet, source), build(torch, source)
    for got, want in zip(own.modules(), peer.modules(), strict=True):
        assert type(got).__module__ == type(want).__module__.replace("torch", "trivet")
        assert settings(got) == settings(want)


def through_file(value, writer, reader):
    file = io.BytesIO()
    writer.save(value, file)
    return reader.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(("source", "inputs", "random"), LAYERS)
def test_survives_copies_and_pickles_both_ways(source, inputs, random):
    own, peer = build(trivet, source).eval(), build(torch, source).eval()
    run(trivet, own, inputs)
    run(torch, peer, inputs)
    own, peer = through_file(peer, torch, trivet), through_file(copy.deepcopy(own), trivet, torch)
    assert_same_results(own, peer, inputs)


def shift_bias(module, state, prefix, *_):
    state[f"{prefix}bias"] = state[f"{prefix}bias"] + len(module.bias)


@pytest.mark.parametrize(("writer", "reader"), [(torch, trivet), (trivet, torch)])
@pytest.mark.parametrize(("source", "inputs", "random"), HOOKED)
def test_hooks_pass_through_pickles(source, inputs, random, writer, reader):
    layers = {writer: build(writer, source)}
    if writer is torch and "remove_spectral_norm" in source:
        layers[torch]._load_state_dict_pre_hooks.clear()  # PyTorch leaves one that fails its loads
    layers[writer].register_load_state_dict_pre_hook(shift_bias)
    layers[reader] = through_file(layers[writer], writer, reader)
    for layer in layers.values():
        layer.load_state_dict(layer.state_dict())
    assert_same_results(layers[trivet], layers[torch], inputs)


@pytest.mark.parametrize(
    "source",
    [
        "Conv2d(3, 4, 3, groups=2)",
        "Conv2d(3, 4, 3, groups=0)",
        "Conv2d(3, 4, 3, 2, 'same')",
        "Conv2d(3, 4, 3, padding='full')",
        "Conv2d(3, 4, 3, padding_mode='wrap')",
        "ConvTranspose2d(3, 4, 3, padding_mode='reflect')",
        "Linear(-1, 2)",
        "Linear(2.0, 2)",
        "Dropout(1.5)",
        "GroupNorm(3, 4)",
        "Embedding(3, 2, 3)",
        "Embedding.from_pretrained(t.ones(3))",
        "Hardtanh(1, 0)",
        "MultiheadAttention(5, 2)",
        "MultiheadAttention(4, 0)",
        "LSTM(2, 0)",
        "LSTM(2, 3.0)",
        "LSTM(2, 3, 0)",
        "LSTM(2, 3, proj_size=3)",
        "GRU(2, 3, proj_size=1)",
        "GRU(2, 3, 2, dropout=2)",
        "RNN(2, 3, 1, 'gelu')",
        "TransformerEncoderLayer(4, 2, activation='tanh')",
        "BatchNorm2d(2)(t.ones(2, 2, 2))",
        "BatchNorm1d(2)(t.ones(1, 2))",
        "InstanceNorm1d(2, affine=True)(t.ones(2, 3, 4))",
        "LSTM(2, 3)(t.ones(1, 1, 3))",
        "LSTM(2, 3)(t.ones(1, 1, 1, 2))",
        "GRU(2, 3)(t.ones(1, 1, 2).double())",
        "GRU(2, 3)(t.ones(1, 4, 2), t.ones(1, 1, 3))",
        "GRU(2, 3)(t.ones(1, 1, 2), t.ones(1, 3))",
        "LSTMCell(2, 3)(t.ones(1, 1, 2))",
        "ConvTranspose1d(1, 1, 3, 2)(t.ones(1, 1, 4), [11])",
        "Transformer(4, 2, 1, 1, 4)(t.ones(2, 3, 4), t.ones(2, 2, 4))",
        "LazyLinear(2).weight + 1",
        "FractionalMaxPool2d(2)",
        "FractionalMaxPool2d(2, output_ratio=1.5)",
        "TripletMarginWithDistanceLoss(margin=0)",
    ],
)
def test_refuses_what_pytorch_refuses(source):
    with pytest.raises(Exception) as refusal:
        build(torch, source)
    with pytest.raises(refusal.type):
        build(trivet, source)


@pytest.mark.parametrize(
    "source",
    [
        "ConvTranspose2d(2, 3, 3, 2, 1)(t.randn(1, 2, 4, 4), output_size=(1, 3, 8, 7))",
        "Transformer.generate_square_subsequent_mask(3)",
        "utils.skip_init(Linear, 2, 3).weight.detach().fill_(1)",
        "utils.parameters_to_vector(Linear(2, 3).parameters())",
        "SyncBatchNorm.convert_sync_batchnorm(Sequential(BatchNorm1d(2)))[0](t.randn(4, 2, 1, 1))",
        "parallel.DataParallel(Bilinear(2, 2, 2))(t.randn(3, 2), input2=t.randn(3, 2))",
    ],
)
def test_expression(source):
    assert_same(build(trivet, source), build(torch, source))


@pytest.mark.parametrize("padded", [[0, 0, 1], [1, 0, 0]])
@pytest.mark.parametrize("taping", [False, True])
def test_encoder_in_inference_zeroes_trailing_padding(padded, taping):
    def encode(t):
        source = "TransformerEncoder(TransformerEncoderLayer(4, 2, 8, batch_first=True), 2).eval()"
        encoder, padding = build(t, source), t.tensor([padded, [0, 0, 0]]).bool()
        with t.set_grad_enabled(taping):
            return encoder(t.randn(2, 3, 4), src_key_padding_mask=padding)

    assert_same(encode(trivet), encode(torch))


def test_lazy_layer_takes_its_sizes_from_a_state_dict():
    trained, lazy = trivet.nn.Linear(3, 2), trivet.nn.LazyLinear(2)
    lazy.load_state_dict(trained.state_dict())
    assert trivet.equal(lazy(trivet.ones(3)), trained(trivet.ones(3)))
    assert repr(lazy) == repr(trained)
