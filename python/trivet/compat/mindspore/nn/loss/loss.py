"""Losses. Class labels may have any integer dtype."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C
from trivet.nn import functional

from ... import _checks, ops
from ...common.dtype import float32, int64
from ..cell import Cell
from ..layer.activation import get_activation

F = _C.nn


def _as_target(labels: Any) -> Any:
    return labels if trivet.is_floating_point(labels) else labels.to(int64)


class LossBase(Cell):
    _reductions: tuple[str, ...] = ("mean", "sum", "none")

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = _checks.one_of(reduction, f"{self.cls_name}: reduction", self._reductions)
        self.reduce, self.average = reduction != "none", reduction != "sum"

    def get_axis(self, x: Any) -> tuple[int, ...]:
        return tuple(range(x.ndim))

    def get_loss(self, x: Any, weights: Any = None) -> Any:
        """Weighs and reduces the losses of single elements, in float32."""
        loss = x.to(float32) if weights is None else x.to(float32) * weights
        if self.reduce:
            loss = trivet.mean(loss) if self.average else trivet.sum(loss)
        return loss.to(x.dtype)


class L1Loss(LossBase):
    def construct(self, logits: Any, labels: Any) -> Any:
        return self.get_loss(trivet.abs(logits - labels))


class MAELoss(L1Loss):
    pass


class MSELoss(LossBase):
    def construct(self, logits: Any, labels: Any) -> Any:
        return self.get_loss(trivet.square(logits - labels))


class RMSELoss(MSELoss):
    def construct(self, logits: Any, label: Any) -> Any:  # type: ignore[override]
        return trivet.sqrt(super().construct(logits, label))


class SmoothL1Loss(LossBase):
    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = beta

    def construct(self, logits: Any, labels: Any) -> Any:
        return F.smooth_l1_loss(logits, labels, self.reduction, self.beta)


class HuberLoss(LossBase):
    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = delta

    def construct(self, logits: Any, labels: Any) -> Any:
        return F.huber_loss(logits, labels, self.reduction, self.delta)


class SoftmaxCrossEntropyWithLogits(LossBase):
    """Labels are class indices if `sparse`, and otherwise one distribution for each row."""

    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = sparse

    def construct(self, logits: Any, labels: Any) -> Any:
        if labels.ndim != logits.ndim - self.sparse:
            raise ValueError(
                f"{self.cls_name}: with sparse={self.sparse} the labels must be "
                f"{'class indices' if self.sparse else 'one-hot'}, "
                f"got shape {labels.shape} for logits of shape {logits.shape}"
            )
        target = labels.to(int64 if self.sparse else logits.dtype)
        return F.cross_entropy(logits, target, reduction=self.reduction)


class NLLLoss(LossBase):
    def __init__(
        self, weight: Any = None, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight, self.ignore_index = weight, ignore_index

    def construct(self, logits: Any, labels: Any) -> Any:
        target = _as_target(labels)
        return F.nll_loss(logits, target, self.weight, self.ignore_index, self.reduction)


class CrossEntropyLoss(LossBase):
    def __init__(
        self,
        weight: Any = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight, self.ignore_index, self.label_smoothing = weight, ignore_index, label_smoothing

    def construct(self, logits: Any, labels: Any) -> Any:
        settings = (self.weight, self.ignore_index, self.reduction, self.label_smoothing)
        return F.cross_entropy(logits, _as_target(labels), *settings)


class BCELoss(LossBase):
    def __init__(self, weight: Any = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight = weight

    def construct(self, logits: Any, labels: Any) -> Any:
        return ops.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    def __init__(self, reduction: str = "mean", weight: Any = None, pos_weight: Any = None) -> None:
        super().__init__(reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def construct(self, input: Any, target: Any) -> Any:
        settings = (self.weight, self.reduction, self.pos_weight)
        return F.binary_cross_entropy_with_logits(input, target.to(input.dtype), *settings)


class KLDivLoss(LossBase):
    _reductions = ("mean", "batchmean", "sum", "none")

    def construct(self, logits: Any, labels: Any) -> Any:
        if self.reduction == "batchmean":
            return F.kl_div(logits, labels, "batchmean")
        return self.get_loss(F.kl_div(logits, labels, "none"))


class SoftMarginLoss(LossBase):
    def construct(self, logits: Any, labels: Any) -> Any:
        return F.soft_margin_loss(logits, labels, self.reduction)


class MultiLabelSoftMarginLoss(BCELoss):
    def construct(self, x: Any, target: Any) -> Any:
        return F.multilabel_soft_margin_loss(x, target, self.weight, self.reduction)


class MarginRankingLoss(LossBase):
    def __init__(self, margin: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = margin

    def construct(self, input1: Any, input2: Any, target: Any) -> Any:
        return F.margin_ranking_loss(input1, input2, target, self.margin, self.reduction)


class CosineEmbeddingLoss(MarginRankingLoss):
    def construct(self, logits_x1: Any, logits_x2: Any, labels: Any) -> Any:
        settings: dict[str, Any] = {"margin": self.margin, "reduction": self.reduction}
        return functional.cosine_embedding_loss(logits_x1, logits_x2, labels, **settings)


class HingeEmbeddingLoss(LossBase):
    def __init__(self, margin: float = 1.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.margin = margin

    def construct(self, logits: Any, labels: Any) -> Any:
        return F.hinge_embedding_loss(logits, labels, self.margin, self.reduction)


class MultiMarginLoss(LossBase):
    def __init__(
        self, p: int = 1, margin: float = 1.0, reduction: str = "mean", weight: Any = None
    ) -> None:
        super().__init__(reduction)
        self.p, self.margin, self.weight = p, margin, weight

    def construct(self, x: Any, target: Any) -> Any:
        settings = (self.p, self.margin, self.weight, self.reduction)
        return F.multi_margin_loss(x, _as_target(target), *settings)


class PoissonNLLLoss(LossBase):
    def __init__(
        self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def construct(self, input: Any, target: Any) -> Any:
        settings = (self.log_input, self.full, self.eps, self.reduction)
        return F.poisson_nll_loss(input, target, *settings)


class GaussianNLLLoss(LossBase):
    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.full, self.eps = full, eps

    def construct(self, logits: Any, labels: Any, var: Any) -> Any:
        return F.gaussian_nll_loss(logits, labels, var, self.full, self.eps, self.reduction)


class DiceLoss(LossBase):
    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = _checks.positive(smooth, "DiceLoss: smooth")

    def construct(self, logits: Any, label: Any) -> Any:
        squares = trivet.sum(logits * logits + label * label)
        return 1 - 2 * trivet.sum(logits * label) / (squares + self.smooth)


class MultiClassDiceLoss(LossBase):
    """The mean over the classes of `DiceLoss`. `ignore_indiex` is MindSpore's spelling."""

    def __init__(
        self, weights: Any = None, ignore_indiex: int | None = None, activation: Any = "softmax"
    ) -> None:
        super().__init__()
        self.binarydiceloss, self.weights, self.ignore_indiex = DiceLoss(), weights, ignore_indiex
        self.activation = get_activation(activation) if isinstance(activation, str) else activation

    def construct(self, logits: Any, label: Any) -> Any:
        if logits.shape != label.shape:
            raise ValueError(f"the labels must have the shape {logits.shape}, got {label.shape}")
        scores = logits if self.activation is None else self.activation(logits)
        classes = range(label.shape[1])
        losses = (
            self.binarydiceloss(scores[:, i], label[:, i])
            * (1 if self.weights is None else self.weights[i])
            for i in classes
            if i != self.ignore_indiex
        )
        return sum(losses) / len(classes)


class FocalLoss(LossBase):
    """Labels have the logits' shape, or one class index along the second dim.

    The positions of an image are averaged before `reduction` applies.
    """

    def __init__(self, weight: Any = None, gamma: float = 2.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.weight, self.gamma = weight, gamma

    def construct(self, logits: Any, labels: Any) -> Any:
        if labels.ndim != logits.ndim or labels.shape[1] not in (1, logits.shape[1]):
            raise ValueError(
                f"FocalLoss: labels of shape {labels.shape} do not fit logits of {logits.shape}"
            )
        logits, labels = (trivet.reshape(x, (*x.shape[:2], -1)) for x in (logits, labels))
        logs = F.log_softmax(logits, 1)
        losses = -((1 - trivet.exp(logs)) ** self.gamma) * logs
        if self.weight is not None:
            losses = losses * trivet.unsqueeze(self.weight, -1)
        if labels.shape[1] == 1:
            classes = labels.to(int64)
            classes = trivet.where(classes < 0, classes + logits.shape[1], classes)
            return self.get_loss(trivet.mean(trivet.gather(losses, 1, classes), (1, 2)))
        return self.get_loss(trivet.mean(losses * labels, 2))


class TripletMarginLoss(LossBase):
    def __init__(
        self,
        p: int = 2,
        swap: bool = False,
        eps: float = 1e-6,
        reduction: str = "mean",
        margin: Any = 1.0,
    ) -> None:
        super().__init__(reduction)
        self.p, self.swap, self.eps, self.margin = p, swap, eps, margin

    def construct(self, x: Any, positive: Any, negative: Any, margin: Any = None) -> Any:
        settings = (float(self.margin if margin is None else margin), self.p, self.eps, self.swap)
        return ops.triplet_margin_loss(x, positive, negative, *settings, reduction=self.reduction)


class CTCLoss(LossBase):
    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def construct(
        self, log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any
    ) -> Any:
        settings = (self.blank, self.reduction, self.zero_infinity)
        return functional.ctc_loss(log_probs, targets, input_lengths, target_lengths, *settings)
