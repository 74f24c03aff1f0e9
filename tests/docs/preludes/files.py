import argparse

import mindspore as ms
import torch

model = torch.nn.Linear(2, 2)
torch.save(model, "whole_model.pt")
net, other_net = ms.nn.Conv2d(3, 1, 1), ms.nn.Conv2d(3, 1, 1)
