"""Small networks for the tests that run a real compiler. Importing this needs torch."""

import torch
from torch import nn
from torch.nn import functional


class Classifier(nn.Module):
    """Mostly for a delegate, with an operator that has no kernel there and one whose argument is refused."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True))
        self.body = nn.Conv2d(8, 8, 3, padding=1)
        self.head = nn.Linear(8, 4)

    def forward(self, image):
        features = self.stem(image)
        features = torch.topk(self.body(features) + features, 8, 1).values
        features = functional.avg_pool2d(features, 2, 2, ceil_mode=True).to(torch.float32)
        features = functional.adaptive_avg_pool2d(functional.silu(features), 1)
        return self.head(features.flatten(1))


class Mixer(nn.Module):
    """Blocks, branches, writes through views, and operators that decompose onto both sides."""

    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(4, 4))

    def forward(self, x):
        with torch.no_grad():
            gate = torch.sigmoid(x) + torch.cumsum(x, 0)
        self.cache[0].mul_(gate[1])
        y = torch.cond(x.sum() > 0, lambda t: torch.sigmoid(t).cumsum(0), lambda t: t.cumsum(1).sigmoid(), (gate,))
        y = functional.linear(y, x, x[0])
        return functional.softplus(y) + self.cache


class Keyword(nn.Module):
    """For an Ethos-U55, which has nothing for `topk`."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
        self.body = nn.Conv2d(4, 4, (5, 1))
        self.head = nn.Linear(32, 2)

    def forward(self, spectrogram):
        peaks = torch.topk(self.stem(spectrogram), 6, 2).values
        return self.head(torch.sigmoid(self.body(peaks)).flatten(1))


class Attention(nn.Module):
    """Arm's quantiser decomposes both of its steps, and records the origin of only some of the parts."""

    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)

    def forward(self, tokens):
        query = self.norm(tokens)
        return functional.scaled_dot_product_attention(query, tokens, query)


class Statistics(nn.Module):
    """Under XLA, one operator falls back and its twin does not; another falls back only in one branch."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 2, 3, padding=1)

    def forward(self, image):
        features = self.conv(image).relu_()
        even = functional.adaptive_avg_pool2d(features, 2)
        uneven = functional.adaptive_avg_pool2d(features, 3)
        with torch.no_grad():
            lowest, _ = torch.cummin(even, 1)
        ramp = torch.arange(2) + torch.tensor([1.0, 2.0])
        scaled = torch.cond(image.sum() > 1e9, lambda t: torch.lgamma(t), lambda t: torch.cos(t), (lowest * ramp,))
        return scaled.max(1).values, uneven.tanh()


INPUTS = {
    Classifier: (1, 3, 8, 8),
    Mixer: (4, 4),
    Keyword: (1, 1, 6, 4),
    Attention: (1, 1, 4, 8),
    Statistics: (1, 2, 8, 8),
}


def export(network, **options):
    torch.manual_seed(0)
    return torch.export.export(network().eval(), (torch.randn(INPUTS[network]),), **options)
