"""Threads get the results that one thread gets. threads_test.cpp has more, for the sanitizers."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import trivet
from trivet import nn

THREADS = 3


def at_once(function, *lists):
    start = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda *items: (start.wait(), function(*items))[1], *lists))


def network():
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(6), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(400, 256), nn.GELU(), nn.Linear(256, 4))


def test_threads_train_separate_models_as_one_thread_does(in_mode):
    @in_mode
    def train(model, images):
        optimizer = trivet.optim.Adam(model.parameters())
        for _ in range(8):
            optimizer.zero_grad()
            model(images).square().mean().backward()
            optimizer.step()
        return model.state_dict()

    models, images = [network() for _ in range(THREADS)], trivet.randn(THREADS, 8, 3, 32, 32)
    serial = list(map(train, copy.deepcopy(models), images))
    trivet.testing.assert_close(at_once(train, models, images), serial, rtol=0, atol=0)


def test_threads_serve_one_model(in_mode):
    model, images = network().eval(), trivet.randn(THREADS, 48, 3, 32, 32)
    serve = in_mode(trivet.no_grad(lambda batch: [model(batch) for _ in range(5)]))
    trivet.testing.assert_close(at_once(serve, images), list(map(serve, images)), rtol=0, atol=0)


def test_numpy_takes_an_image_that_other_threads_are_reading(in_mode):
    images, weight = trivet.randn(4, 3, 48, 48), trivet.randn(32, 3, 1, 1)
    expected = trivet.conv2d(images, weight).numpy()

    @in_mode
    def read(features, delay):
        copies = [features.flip(0).flip(0) for _ in range(delay)]
        return [features.numpy(), *(each.numpy() for each in copies)]

    for _ in range(20):
        for arrays in at_once(read, [trivet.conv2d(images, weight)] * THREADS, [1, 3, 4]):
            assert all(np.array_equal(array, expected) for array in arrays)
