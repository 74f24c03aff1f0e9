"""Many architectures of the three libraries, with random weights, forward and backward."""

import inspect
from functools import partial

import timm
import torch
import torchvision
import transformers
from recording import CASES, gradient_sizes

transformers.logging.set_verbosity_error()

TORCHVISION = """
    alexnet convnext_tiny efficientnet_b0 googlenet inception_v3 maxvit_t mnasnet0_5 mobilenet_v2
    mobilenet_v3_small regnet_y_400mf resnet18 squeezenet1_1 swin_v2_t deeplabv3_mobilenet_v3_large
    fcn_resnet50
"""
DETECTORS = """
    fasterrcnn_mobilenet_v3_large_320_fpn fcos_resnet50_fpn keypointrcnn_resnet50_fpn
    retinanet_resnet50_fpn ssdlite320_mobilenet_v3_large
"""
TIMM = """
    bat_resnext26ts cait_xxs24_224 coat_lite_tiny coatnet_pico_rw_224 convit_tiny convnextv2_atto
    crossvit_tiny_240 cs3darknet_focus_s deit_tiny_distilled_patch16_224 dla46_c dpn68
    eca_halonext26ts edgenext_xx_small efficientformerv2_s0 efficientvit_b0 efficientvit_m0
    eva02_tiny_patch14_224 fasternet_t0 fastvit_t8 focalnet_tiny_srf gcvit_xxtiny ghostnetv2_100
    gmlp_ti16_224 hgnetv2_b0 hiera_tiny_224 hrnet_w18_small inception_next_atto lambda_resnet26t
    levit_128s mambaout_femto mixnet_s mobilenetv4_conv_small mobileone_s0 mobilevit_xxs
    mobilevitv2_050 mvitv2_tiny nest_tiny pit_ti_224 poolformer_s12 pvt_v2_b0 regnetz_b16_evos
    repghostnet_050 repvit_m0_9 resnest14d resnetblur18 resnetv2_18 rexnet_100 sequencer2d_s
    skresnet18 starnet_s050 swiftformer_xs swin_tiny_patch4_window7_224 tf_efficientnet_cc_b0_4e
    tiny_vit_5m_224 twins_pcpvt_small visformer_tiny vit_relpos_small_patch16_224 volo_d1_224
    xcit_nano_12_p16_224
"""
# For a single image, PyTorch's own gradients through their batch norms are wrong.
NEED_A_PAIR = {"lambda_resnet26t", "levit_128s", "xcit_nano_12_p16_224"}
TRANSFORMERS = """
    albert bart beit bloom clip codegen cohere convnext deberta-v2 deepseek_v3 dinov2 electra falcon
    funnel gemma2 gemma3_text gpt_neox gpt_oss gptj granitemoe hubert jamba lfm2 longformer mamba
    mamba2 mistral mobilebert modernbert mpnet mpt olmo2 opt phi3 qwen2 qwen3_moe qwen3_next roberta
    rwkv segformer siglip swin switch_transformers vit_mae wav2vec2 wavlm whisper xlnet
"""

SMALL = {
    64: "hidden_size d_model embedding_size embed_dim word_embed_proj_dim pooler_hidden_size",
    48: """intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim moe_intermediate_size
        shared_expert_intermediate_size d_inner""",
    16: "head_dim d_kv d_head rotary_dim kv_lora_rank q_lora_rank",
    8: "num_experts num_local_experts n_routed_experts",
    4: """num_attention_heads num_key_value_heads encoder_attention_heads decoder_attention_heads
        num_heads""",
    2: """num_hidden_layers encoder_layers decoder_layers num_layers num_decoder_layers
        num_experts_per_tok""",
    1: "n_group topk_group first_k_dense_replace",
}
# What else must change with those sizes.
MATCHING = {
    "convnext": {"hidden_sizes": [16, 32], "depths": [1, 1]},
    "deepseek_v3": {"qk_rope_head_dim": 16},
    "funnel": {"architectures": ["FunnelModel"], "block_sizes": [1, 1]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "mamba2": {"hidden_size": 64, "expand": 1, "num_heads": 4, "head_dim": 16, "n_groups": 1},
    "rwkv": {"attention_hidden_size": 64, "use_cache": False},
    "siglip": {"text_config": {"projection_size": 64}},
    "swin": {"depths": [2], "num_heads": [4]},
}


def main_result(output):
    values = output.values() if isinstance(output, dict) else [output]
    return next(value for value in values if torch.is_tensor(value) and value.requires_grad)


def with_gradients(model, output):
    output = main_result(output)
    return output, gradient_sizes(model, (output * torch.randn(output.shape)).sum())


def sees(model, size):
    """In float32, rounding tips ReLUs and saturated softmaxes, and with them the gradients."""
    image = torch.randn(size)
    return main_result(model(image)), with_gradients(model, model.double()(image.double()))


def stirred(model):
    """Many blocks start with a gain of zero, which would hide what they compute."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += torch.rand(parameter.shape) / 10
    return model.eval()


def torchvision_model(name):
    options = {"weights_backbone": None} if name.startswith(("deeplab", "fcn")) else {}
    options |= {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
    model = stirred(torchvision.models.get_model(name, **options))
    return sees(model, (1, 3, 224, 224))


def detector(name):
    """In float64, so that rounding does not change which proposals are the best."""
    options = {} if name.startswith("ssd") else {"min_size": 128, "max_size": 128}
    options |= {"box_batch_size_per_image": 4} if "rcnn" in name else {}
    model = torchvision.models.get_model(name, weights_backbone=None, num_classes=3, **options)
    target = {"boxes": torch.tensor([[9.0, 20, 70, 90]]).double(), "labels": torch.tensor([1])}
    target["keypoints"] = torch.tensor([30.0, 40, 1]).repeat(1, 17, 1)
    losses = model.double()(torch.rand(2, 3, 96, 96).double(), [target, target])
    sum(losses.values()).backward()
    return losses


def timm_model(name):
    # Visformer's own initial weights magnify their last bits, in which the frameworks differ.
    options = {"conv_init": False} if name.startswith("visformer") else {}
    model = stirred(timm.create_model(name, **options))
    return sees(model, (2 if name in NEED_A_PAIR else 1, *model.pretrained_cfg["input_size"]))


def shrink(config):
    layers = getattr(config, "num_hidden_layers", None)
    for size, names in SMALL.items():
        for name in names.split():
            if type(vars(config).get(config.attribute_map.get(name, name))) is int:
                setattr(config, name, size)
    for name, value in vars(config).items():
        if name.endswith(("layer_types", "block_type")) and value and len(value) == layers:
            setattr(config, name, [value[0], value[-1]])
        elif isinstance(value, transformers.PreTrainedConfig):
            shrink(value)
    return config


def inputs_of(model):
    config, accepted = model.config, inspect.signature(model.forward).parameters
    image = getattr(getattr(config, "vision_config", config), "image_size", 64)
    image = image if isinstance(image, (list, tuple)) else (image, image)
    makers = {
        "input_ids": lambda: torch.randint(3, 20, (2, 16)),
        "pixel_values": lambda: torch.randn(1, getattr(config, "num_channels", 3), *image),
        "input_values": lambda: torch.randn(2, 4000),
        "input_features": lambda: torch.randn(2, config.num_mel_bins, 3000),
    }
    inputs = {model.main_input_name: makers[model.main_input_name]()}
    if "input_ids" in inputs:
        inputs["attention_mask"] = (torch.arange(16) < torch.tensor([[16], [11]])).long()
    if "return_loss" in accepted:  # a pair of encoders, for text and images
        inputs |= {name: makers[name]() for name in ("input_ids", "pixel_values")}
    if "decoder_input_ids" in accepted:
        inputs["decoder_input_ids"] = torch.randint(3, 20, (2, 5))
    return inputs


def transformers_model(kind):
    config = shrink(transformers.AutoConfig.for_model(kind, **MATCHING.get(kind, {})))
    with torch.device("meta"):
        assert transformers.AutoModel.from_config(config).num_parameters() < 40e6, "too large"
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    return with_gradients(model, model(**inputs_of(model)))


for prefix, function, names in [
    ("torchvision", torchvision_model, TORCHVISION.split()),
    ("torchvision", detector, DETECTORS.split()),
    ("timm", timm_model, TIMM.split()),
    ("transformers", transformers_model, TRANSFORMERS.split()),
]:
    CASES.update({f"{prefix}/{name}": partial(function, name) for name in names})
