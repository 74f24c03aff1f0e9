import torch
from torch import nn

model = nn.Sequential(nn.Conv2d(3, 2, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
images = torch.ones(2, 3, 8, 8)
