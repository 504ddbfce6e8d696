"""Trains a small network on digits, until the group lasso has zeroed whole filters."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import gpudist.torch

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
pixels, digits = (torch.tensor(each, device=device) for each in load_digits(return_X_y=True))
images = pixels.float().view(-1, 1, 8, 8) / 16
filters = nn.Conv2d(1, 32, 3, bias=False)
network = nn.Sequential(filters, nn.ReLU(), nn.Flatten(), nn.Linear(32 * 6 * 6, 10)).to(device)

rate, strength = 0.2, 0.02
optimiser = torch.optim.SGD(network.parameters(), lr=rate, weight_decay=1e-3)
for _ in range(600):
    batch = torch.randint(1500, (64,))
    optimiser.zero_grad()
    nn.functional.cross_entropy(network(images[batch]), digits[batch]).backward()
    optimiser.step()
    gpudist.torch.prox_(filters.weight, groups="rows", lambda_=rate * strength)

zero = int((gpudist.lasso(filters.weight, groups="rows").norms == 0).sum())
right = (network(images[1500:]).argmax(dim=1) == digits[1500:]).float().mean()
print(f"{zero} of 32 filters are zero, and {right:.0%} of unseen digits are read right")
