"""Two published models, rebuilt from our layers, give PyTorch's outputs from their own weights.

The first run downloads 400 MB from the Hugging Face Hub.
"""

from itertools import pairwise

import numpy as np
import pytest
from safetensors.numpy import load_file

import autograd
import nn

torch = pytest.importorskip("torch")
hub = pytest.importorskip("huggingface_hub")


def resnet18(n):
    """ResNet-18 (He et al., 2016) with timm's state keys, from `nn` or from `torch.nn`."""

    class Block(n.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            stride = outputs // inputs
            self.conv1 = n.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
            self.conv2 = n.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
            self.bn1, self.bn2 = n.BatchNorm2d(outputs), n.BatchNorm2d(outputs)
            shortcut = n.Conv2d(inputs, outputs, 1, stride, bias=False), n.BatchNorm2d(outputs)
            self.downsample = n.Sequential(*shortcut) if stride > 1 else n.Identity()

        def forward(self, x):
            change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
            return (self.downsample(x) + change).relu()

    class ResNet(n.Module):
        def __init__(self):
            super().__init__()
            self.conv1, self.bn1 = n.Conv2d(3, 64, 7, 2, 3, bias=False), n.BatchNorm2d(64)
            self.layer1, self.layer2, self.layer3, self.layer4 = (
                n.Sequential(Block(inputs, outputs), Block(outputs, outputs))
                for inputs, outputs in pairwise([64, 64, 128, 256, 512])
            )
            self.shrink, self.fc = n.MaxPool2d(3, 2, 1), n.Linear(512, 1000)
            self.average = n.Sequential(n.AdaptiveAvgPool2d(1), n.Flatten())

        def forward(self, x):
            x = self.shrink(self.bn1(self.conv1(x)).relu())
            return self.fc(self.average(self.layer4(self.layer3(self.layer2(self.layer1(x))))))

    return ResNet().eval()


def test_resnet18_matches():
    path = hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    ours, theirs = resnet18(nn), resnet18(torch.nn)
    nn.load(ours, path)
    theirs.load_state_dict({key: torch.tensor(w) for key, w in load_file(path).items()})
    images = np.random.default_rng(0).standard_normal((2, 3, 224, 224), np.float32)
    with torch.no_grad():
        expected = theirs(torch.from_numpy(images))
    np.testing.assert_allclose(nn.predict(ours, images), expected, atol=1e-3)


class GPT2(nn.Module):
    """Its blocks are encoder layers that normalize first and cannot see ahead."""

    def __init__(self, layers, width=768, heads=12):
        self.wte, self.wpe = nn.Embedding(50_257, width), nn.Embedding(1024, width)
        settings = {"activation": nn.GELU("tanh"), "batch_first": True, "norm_first": True}
        self.h = [
            nn.TransformerEncoderLayer(width, heads, 4 * width, **settings) for _ in range(layers)
        ]
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens):
        x = self.wte(tokens) + self.wpe(np.arange(tokens.shape[1]))
        for block in self.h:
            x = block(x, is_causal=True)
        return autograd.affine(self.ln_f(x), self.wte.weight)


GPT2_NAMES = {
    "transformer.": "",
    "attn.c_attn.": "self_attn.in_proj_",
    "attn.c_proj.": "self_attn.out_proj.",
    "mlp.c_fc.": "linear1.",
    "mlp.c_proj.": "linear2.",
    "ln_1.": "norm1.",
    "ln_2.": "norm2.",
}


def gpt2_state(path):
    """The file has other names, keeps its matrices as (in, out), and stores its causal masks."""
    for key, value in load_file(path).items():
        if not key.endswith(".attn.bias"):
            for theirs, ours in GPT2_NAMES.items():
                key = key.replace(theirs, ours)
            yield key, value.T if key.startswith("h.") else value


def test_distilgpt2_matches():
    transformers, name = pytest.importorskip("transformers"), "distilbert/distilgpt2"
    ours, theirs = GPT2(6), transformers.GPT2LMHeadModel.from_pretrained(name).eval()
    ours.load_state_dict(dict(gpt2_state(hub.hf_hub_download(name, "model.safetensors"))))
    tokens = np.random.default_rng(0).integers(50_257, size=(2, 12))
    with torch.no_grad():
        expected = theirs(torch.from_numpy(tokens)).logits
    np.testing.assert_allclose(nn.predict(ours, tokens), expected, atol=1e-3)
