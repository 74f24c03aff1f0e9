"""`Model`, with its callbacks and metrics, and the files that hold a network."""

from .... import _lazy

__getattr__ = _lazy.importer(
    __name__,
    {
        "model": ["Model"],
        "dataset_helper": ["DatasetHelper", "connect_network_with_dataset", "data_sink"],
        "callback": [
            *("*Callback", "RunContext", "CheckpointConfig", "ModelCheckpoint", "*Monitor"),
            *("History", "EarlyStopping", "LearningRateScheduler", "ReduceLROnPlateau"),
            "OnRequestExit",
        ],
        "metrics": [
            *("Metric", "*Accuracy", "Loss", "MAE", "MSE", "Precision", "Recall", "F1", "Fbeta"),
            *("get_metric_fn", "rearrange_inputs", "Perplexity", "ConfusionMatrix", "ROC", "auc"),
        ],
        "loss_scale_manager": ["*LossScaleManager"],
        "amp": ["build_train_network"],
        "serialization": ["export", "load", "*_checkpoint", "load_param_into_net"],
    },
)
