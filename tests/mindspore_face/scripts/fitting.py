"""Model, with its callbacks and metrics."""

import contextlib
import io
import os
import re
import tempfile

import mindspore as ms
from mindspore import dataset, nn, train
from networks import with_drawn_weights
from reporting import floats, ints, raised, report

MOMENTS = ("begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "end")


def batches(count=3):
    rows = [(floats(4, 3).asnumpy(), ints(4, high=6).asnumpy()) for _ in range(count)]
    return dataset.GeneratorDataset(rows, ["data", "label"], shuffle=False)


def new_model(rate=0.1, unscale=1.0, **options):
    network = with_drawn_weights(nn.SequentialCell(nn.Dense(3, 6), nn.BatchNorm1d(6)))
    optimizer = nn.Momentum(network.trainable_params(), rate, 0.9, loss_scale=unscale)
    options.setdefault("metrics", {"acc"})
    return ms.Model(network, nn.CrossEntropyLoss(), optimizer, **options)


def history_of(model, epochs, *callbacks, **options):
    history = train.History()
    model.fit(epochs, batches(), batches(2), callbacks=[history, *callbacks], **options)
    return {name: list(map(float, values)) for name, values in history.history.items()}


def trains_evaluates_and_predicts():
    model = new_model(metrics={"loss", "acc", "top_1_accuracy", "top_5_accuracy"})
    model.train(2, batches())
    return model.eval(batches()), model.predict(floats(1, 3))


def fit_evaluates_now_and_then():
    return history_of(new_model(), 4, valid_frequency=2)


def a_fixed_scale_is_undone_by_the_optimizer():
    manager = ms.FixedLossScaleManager(1024, drop_overflow_update=False)
    return history_of(new_model(unscale=1024.0, loss_scale_manager=manager), 2)


def noted(names, run):
    """What a callback that has hooks of these names sees."""
    notes = []

    def hook(name):
        def note(self, context):
            state = context.original_args()
            notes.append(f"{name} {state.get('cur_epoch_num')} {state.cur_step_num}")

        return note

    run(type("Notes", (train.Callback,), {name: hook(name) for name in names})())
    return notes


def hooks_come_in_order():
    names = [f"on_{mode}_{moment}" for mode in ("train", "eval") for moment in MOMENTS]
    return noted(names, lambda notes: new_model().fit(2, batches(2), batches(1), callbacks=notes))


def older_hooks_still_serve():
    return noted(MOMENTS, lambda notes: new_model().train(3, batches(2), notes, initial_epoch=2))


def a_callback_stops_the_run():
    stop = train.LambdaCallback(on_train_step_end=lambda context: context.request_stop())
    return noted(MOMENTS, lambda notes: new_model().train(2, batches(), [stop, notes]))


def monitors_print():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        history_of(new_model(), 2, train.LossMonitor(2), train.TimeMonitor())
    return re.sub(r"(np.float64\()?\d+\.\d+\)?", "#", printed.getvalue()).splitlines()


def a_lost_loss_is_refused():
    model = new_model()
    model.predict_network[0].bias.set_data(floats(6) / 0)
    return raised(model.train, 1, batches(), train.LossMonitor(0))


def a_scheduler_sets_the_rate():
    return history_of(new_model(), 2, train.LearningRateScheduler(lambda rate, step: rate / step))


def training_stops_early():
    stoppers = [train.EarlyStopping(min_delta=9, patience=each) for each in (0, 1, 2)]
    return [history_of(new_model(), 6, each) for each in stoppers]


def a_plateau_lowers_the_rate():
    lowering = train.ReduceLROnPlateau(factor=0.5, patience=2, min_delta=9, cooldown=1, min_lr=0.03)
    return history_of(new_model(), 8, lowering)


def checkpoints_are_named_and_pruned():
    config = train.CheckpointConfig(2, keep_checkpoint_max=3, append_info=["epoch_num", {"n": 7}])
    with tempfile.TemporaryDirectory() as folder:
        for epochs in (3, 1):
            new_model().train(epochs, batches(), train.ModelCheckpoint("net", folder, config))
        files = sorted(name for name in os.listdir(folder) if name.endswith(".ckpt"))
        saved = ms.load_checkpoint(os.path.join(folder, files[0]))
    return files, {name: parameter.value() for name, parameter in saved.items()}


def scored(metric, *batches):
    metric.clear()
    for batch in batches:
        metric.update(*batch)
    return metric.eval()


def metrics_accumulate():
    classes = [(floats(9, 3), ints(9, high=3)) for _ in range(2)]
    amounts = [(floats(4, 2), floats(4, 2)) for _ in range(2)]
    kinds = train.Accuracy(), train.Precision(), train.Recall(), train.F1(), train.Fbeta(0.5)
    return (
        [scored(each, *classes) for each in (*kinds, train.TopKCategoricalAccuracy(2))],
        [scored(each, *amounts) for each in (train.MAE(), train.MSE())],
        scored(train.Loss(), [floats(1)], [floats(3)]),
        scored(train.Accuracy().set_indexes([1, 0]), classes[0][::-1]),
        scored(train.Accuracy("multilabel"), (ints(9, 2, high=2), ints(9, 2, high=2))),
        scored(train.Perplexity(1), (floats(9, 3, low=0, high=1), ints(9, high=3))),
        [scored(train.ConfusionMatrix(3, each), *classes) for each in ("no_norm", "target")],
    )


def curves_enclose_an_area():
    binary, several = ms.ROC(pos_label=1), train.ROC(class_num=3)
    binary.update(ints(12).float() / 4, ms.Tensor([0, 1] * 6))
    several.update(floats(3, 3, low=0, high=1), ms.Tensor([2, 0, 1]))
    return binary.eval(), train.auc(*binary.eval()[:2]), several.eval()


def mistakes_are_refused():
    return (
        raised(new_model(metrics=None).eval, batches()),
        raised(new_model().train, 0, batches()),
        raised(new_model().train, 1, batches(), [print]),
        raised(new_model, metrics=["acc"]),
        raised(new_model, amp_level="O9"),
        raised(train.Accuracy().eval),
    )


report(
    [
        trains_evaluates_and_predicts,
        fit_evaluates_now_and_then,
        a_fixed_scale_is_undone_by_the_optimizer,
        hooks_come_in_order,
        older_hooks_still_serve,
        a_callback_stops_the_run,
        monitors_print,
        a_lost_loss_is_refused,
        a_scheduler_sets_the_rate,
        training_stops_early,
        a_plateau_lowers_the_rate,
        checkpoints_are_named_and_pruned,
        metrics_accumulate,
        curves_enclose_an_area,
        mistakes_are_refused,
    ],
    globals(),
)
