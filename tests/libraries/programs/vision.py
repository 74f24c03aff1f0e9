"""torchvision, timm, einops and safetensors, with small random models."""

import copy
import pickle
import tempfile
from functools import partial
from pathlib import Path

import einops
import numpy as np
import safetensors.torch
import timm.loss
import timm.optim
import torch
import torchvision
from einops.layers.torch import EinMix, Rearrange
from PIL import Image
from recording import CASES, case, error_of, gradient_sizes, without_dropout
from timm.optim import muon
from torchvision import datasets, io, models, ops, transforms, tv_tensors, utils
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.transforms import v2


def picture(height=24, width=32):
    """Smooth, so that a sample that moves by a rounding error changes little."""
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / 5 + y / 7), np.cos(x / 9 - y / 4), np.sin(x / 6) * np.cos(y / 5)]
    return (np.stack(waves, -1) * 120 + 128).astype(np.uint8)


def pixels():
    return torch.tensor(picture()).permute(2, 0, 1).contiguous()


def boxes(count, size=20):
    corner = torch.rand(count, 2) * size
    return torch.cat([corner, corner + torch.rand(count, 2) * size], 1)


def classifies(make, size=64):
    model = make().eval()
    scores = model(torch.randn(2, 3, size, size))
    scores = scores["out"] if isinstance(scores, dict) else scores
    return scores, gradient_sizes(model, scores.square().mean()), list(model.state_dict())


for name, make in {
    "shufflenet": models.shufflenet_v2_x0_5,
    "densenet": partial(models.DenseNet, 8, (2, 2), 16, memory_efficient=True),
    "vit": partial(models.VisionTransformer, 64, 16, 2, 2, 32, 64),
    "swin": partial(models.SwinTransformer, [4, 4], 16, [2, 2], [2, 4], [7, 7]),
    "lraspp": partial(models.segmentation.lraspp_mobilenet_v3_large, weights_backbone=None),
}.items():
    CASES[f"torchvision_{name}"] = partial(classifies, make)
for name in ("test_byobnet", "test_convnext", "test_efficientnet", "test_nfnet", "test_resnet"):
    CASES[f"timm_{name}"] = partial(classifies, partial(timm.create_model, name))
CASES["timm_vit"] = partial(classifies, partial(timm.create_model, "test_vit", img_size=64))


@case
def timm_training():
    model = timm.create_model("test_resnet", num_classes=5)
    average = timm.utils.ModelEmaV3(model, decay=0.5)
    optimizer = timm.optim.create_optimizer_v2(model, "lamb", lr=1e-3, weight_decay=0.1)
    mixup = timm.data.Mixup(0.8, 1.0, num_classes=5)
    prepare = timm.data.create_transform(32, is_training=True, auto_augment="rand-m9", re_prob=0.5)
    losses = []
    for _ in range(3):
        images = torch.stack([prepare(Image.fromarray(picture())) for _ in range(4)])
        images, targets = mixup(images, torch.arange(4))
        losses.append(timm.loss.SoftTargetCrossEntropy()(model(images), targets))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
        average.update(model)
    return losses, average(images)


def descends(optimizer_name):
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 4, 3), torch.nn.Flatten(), torch.nn.Linear(4, 3))
    optimizer = timm.optim.create_optimizer_v2(model, optimizer_name, lr=0.01, weight_decay=0.1)
    for _ in range(3):
        loss = model(torch.randn(5, 2, 3, 3)).square().mean()
        loss.backward(create_graph=getattr(optimizer, "is_second_order", False))
        optimizer.step()
        optimizer.zero_grad()
    return list(model.parameters())


# In bfloat16, its default, this iteration magnifies a rounding error to several percent.
muon.zeropower_via_newtonschulz = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
for name in timm.optim.list_optimizers(exclude_filters=["bnb*", "fused*"]):
    CASES[f"timm_optimizer_{name}"] = partial(descends, name)


def transformations(t):
    """What both versions of the transforms have."""
    bicubic, bilinear = t.InterpolationMode.BICUBIC, t.InterpolationMode.BILINEAR
    return [
        t.Resize(13),
        t.Resize((40, 50), bicubic),
        t.RandomResizedCrop(16),
        t.RandomCrop(20, padding=3, padding_mode="reflect"),
        t.Pad(2, padding_mode="symmetric"),
        t.CenterCrop(28),
        t.RandomHorizontalFlip(1),
        t.RandomRotation(30, bilinear, expand=True),
        t.RandomAffine(10, (0.1, 0.1), (0.9, 1.1), 5, bilinear),
        t.RandomPerspective(p=1),
        t.ElasticTransform(10.0, 2.0),
        t.ColorJitter(0.3, 0.3, 0.3, 0.1),
        t.Grayscale(3),
        t.GaussianBlur(5),
        t.RandomAdjustSharpness(2, 1),
        t.RandomAutocontrast(1),
        t.RandomInvert(1),
    ]


@case
def transforms_of_floats():
    image = pixels() / 255
    more = [transforms.Normalize([0.5] * 3, [0.2] * 3), transforms.RandomErasing(1)]
    return [t(image) for t in (*transformations(transforms), *transformations(v2), *more)]


@case
def transforms_of_bytes():
    more = [
        transform
        for t in (transforms, v2)
        for transform in (t.RandomEqualize(1), t.RandomPosterize(3, 1), t.RandomSolarize(99, 1))
    ]
    chain = (*transformations(transforms), *transformations(v2), *more, v2.JPEG(60), v2.AugMix())
    return [t(pixels()) for t in chain]


@case
def resized_bytes_are_exact():
    """A pretrained model's scores would show pixels that are off by one."""
    noise = torch.randint(256, (3, 24, 32), dtype=torch.uint8)
    modes = [v2.InterpolationMode(name) for name in ("bilinear", "bicubic", "lanczos")]
    return [v2.Resize((37, 19), mode)(noise).long() for mode in modes]


@case
def transforms_of_pillow_images():
    image = Image.fromarray(picture())
    more = [transforms.RandAugment(), v2.TrivialAugmentWide(), transforms.AutoAugment()]
    results = [transforms.ToTensor()(t(image)) for t in (*transformations(transforms), *more)]
    return results, np.asarray(transforms.ToPILImage()(results[0])), v2.ToImage()(image)


@case
def tv_tensors_follow_their_image():
    sample = {
        "image": tv_tensors.Image(pixels()),
        "boxes": tv_tensors.BoundingBoxes(boxes(4, 12), format="XYXY", canvas_size=(24, 32)),
        "mask": tv_tensors.Mask(pixels()[:1] > 128),
        "points": tv_tensors.KeyPoints(torch.rand(3, 2) * 20, canvas_size=(24, 32)),
        "labels": torch.arange(4),
    }
    chain = [v2.ToDtype(torch.float32, scale=True), v2.RandomZoomOut(p=1), v2.RandomIoUCrop()]
    chain += [v2.RandomHorizontalFlip(1), v2.Resize((30, 20)), v2.ClampBoundingBoxes()]
    moved = v2.Compose(chain)(sample)
    image = moved["image"]
    kept = [image.clone(), image.to(torch.float64), image.detach(), copy.deepcopy(moved["boxes"])]
    kept += [pickle.loads(pickle.dumps(moved["boxes"]))]
    mixed = v2.CutMix(num_classes=3)(torch.rand(2, 3, 8, 8), torch.tensor([0, 2]))
    return moved, kept, kept[-1].canvas_size, image + 1, image[0], repr(sample["boxes"]), mixed


@case
def image_files():
    results = {}
    image = Image.fromarray(picture())
    with tempfile.TemporaryDirectory() as folder:
        for name in ("RGB.jpg", "L.jpg", "RGB.png", "RGBA.png", "L.png", "P.png", "1.png"):
            image.convert(name.partition(".")[0]).save(path := Path(folder, name))
            results[name] = [io.read_image(path), io.decode_image(io.read_file(path), "RGB")]
        Image.fromarray(picture()[..., 0].astype(np.uint16) * 200).save(path)
        results["deep"] = [io.read_image(path), io.decode_image(path, "RGB")]
        results["gray"] = io.decode_image(Path(folder, "RGB.jpg"), "GRAY")
        image.save(path := Path(folder, "a.webp"), lossless=True)
        results["webp"] = io.decode_image(path)
        image.save(path := Path(folder, "a.gif"), save_all=True, append_images=[image.rotate(9)])
        results["gif"] = io.decode_image(path)
        exif = image.getexif()
        exif[0x0112] = 6  # the orientation: a quarter turn
        image.save(path := Path(folder, "turned.jpg"), exif=exif)
        results["turned"] = io.decode_image(path, apply_exif_orientation=True)
        io.write_png(pixels(), path := Path(folder, "written.png"))
        results["written"] = [io.read_image(path), io.decode_jpeg(io.encode_jpeg(pixels(), 80))]
        results["errors"] = [
            error_of(io.read_file, Path(folder, "absent")),
            error_of(io.decode_jpeg, io.read_file(path)),
            error_of(io.decode_png, io.read_file(path)[:200]),
            error_of(io.encode_png, pixels().float()),
        ]
    return results


@case
def folders_and_loaders():
    with tempfile.TemporaryDirectory() as folder:
        for index in range(4):
            (path := Path(folder, f"class{index % 2}")).mkdir(exist_ok=True)
            utils.save_image(torch.rand(2, 3, 6, 6), path / f"{index}.png", normalize=True)
        images = datasets.ImageFolder(folder, v2.Compose([v2.ToImage(), v2.RandomCrop(8)]))
        batches = list(torch.utils.data.DataLoader(images, 2, shuffle=True, num_workers=1))
    return batches, datasets.FakeData(2, (3, 8, 8), transform=transforms.ToTensor())[1]


@case
def drawing():
    return (
        utils.make_grid(torch.rand(5, 1, 4, 4), 3, normalize=True, scale_each=True),
        utils.draw_bounding_boxes(pixels(), boxes(3, 10), colors="red"),
        utils.draw_segmentation_masks(pixels(), pixels() > 200),
        utils.draw_keypoints(pixels(), torch.rand(1, 3, 2) * 20, colors="blue"),
        utils.flow_to_image(torch.randn(2, 5, 5)),
    )


@case
def suppression():
    candidates, scores = boxes(300), torch.rand(300).round(decimals=2)
    return (
        [ops.nms(candidates, scores, threshold) for threshold in (0.0, 0.3, 0.7)],
        ops.nms(candidates.double(), scores.double(), 0.5),
        ops.nms(candidates[:0], scores[:0], 0.5),
        ops.batched_nms(candidates, torch.rand(300), torch.arange(300) % 3, 0.4),
        ops.generalized_box_iou(candidates[:3], candidates[:4]),
        error_of(ops.nms, candidates, scores[1:], 0.5),
    )


def with_gradients(result, *inputs):
    return result, torch.autograd.grad(result, inputs, torch.rand(result.shape).to(result.dtype))


@case
def region_alignment():
    features = torch.randn(2, 3, 10, 13, requires_grad=True)
    regions = [boxes(5) - 4, torch.tensor([[3.0, 3, 3, 3], [-30, -30, 60, 60], [9, 9, 5, 5]])]
    results = [
        with_gradients(ops.roi_align(features, regions, (3, 2), 0.5, ratio, aligned), features)
        for ratio in (-1, 1, 2)
        for aligned in (False, True)
    ]
    none = ops.roi_align(features, torch.zeros(0, 5), 2)
    with torch.autocast("cpu"):
        lowered = ops.roi_align(features.bfloat16(), regions, 2)
    return results, with_gradients(none, features), lowered.dtype == torch.bfloat16


@case
def deformable_convolution():
    layer = ops.DeformConv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2)
    sizes = [(2, 4, 7, 8), (2, 24, 4, 6), (2, 12, 4, 6)]
    x, offset, mask = (torch.randn(size, requires_grad=True) for size in sizes)
    return layer(x, offset), with_gradients(layer(x, offset, mask), x, offset, mask, layer.weight)


@case
def mask_rcnn():
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 8, 8), torch.nn.Tanh())
    backbone.out_channels = 8
    anchors = AnchorGenerator([(16, 32)], [(0.5, 1)])
    options = {"min_size": 48, "max_size": 64, "box_detections_per_img": 5}
    options |= {"rpn_post_nms_top_n_train": 6, "rpn_post_nms_top_n_test": 6}
    model = models.detection.MaskRCNN(backbone, 3, rpn_anchor_generator=anchors, **options)
    image, labels = torch.rand(3, 24, 32), torch.tensor([1, 2])
    target = {"boxes": boxes(2, 12), "labels": labels, "masks": (pixels()[:2] > 128).byte()}
    losses = without_dropout(model)([image], [target])
    return losses, gradient_sizes(model, sum(losses.values())), model.eval()([image])


@case
def einops_functions_and_layers():
    x = torch.randn(2, 4, 6, requires_grad=True)
    mix = EinMix("b c t -> b d t", "c d", "d", c=4, d=3)
    packed, sizes = einops.pack([x, x[..., 0]], "b c *")
    return (
        with_gradients(einops.reduce(x, "b (c 2) t -> t c", "max"), x),
        einops.repeat(x, "b c t -> (b 2) t c"),
        einops.einsum(x, x, "b i t, b j t -> b i j"),
        einops.unpack(packed, sizes, "b c *"),
        torch.nn.Sequential(mix, Rearrange("b d t -> b (t d)"))(x),
    )


@case
def safetensors_files():
    dtypes = [torch.float32, torch.bfloat16, torch.float16, torch.int64, torch.uint8, torch.bool]
    tensors = {str(dtype): (torch.rand(3, 5) * 9).to(dtype) for dtype in dtypes}
    tensors |= {"empty": torch.zeros(0, 2), "number": torch.tensor(2.5)}
    tied = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    tied[1].weight = tied[0].weight
    with tempfile.TemporaryDirectory() as folder:
        safetensors.torch.save_file(tensors, path := Path(folder, "a.safetensors"))
        with safetensors.safe_open(path, "pt") as file:
            part = file.get_slice("torch.float32")[1:, ::2]
        results = [safetensors.torch.load_file(path), part, path.read_bytes().hex()]
        safetensors.torch.save_model(tied, path := Path(folder, "b.safetensors"))
        results.append(safetensors.torch.load_file(path))
    return results, safetensors.torch.load(safetensors.torch.save(tensors))


@case
def libtorch_is_loaded_only_by_pytorch():
    is_trivet = torch.__name__ == "trivet"
    return torchvision.extension._has_ops(), is_trivet != (
        "libtorch" in Path("/proc/self/maps").read_text()
    )
