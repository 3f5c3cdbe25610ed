"""Small models of real architectures, with random weights: `python -m tests.benchmarks.architectures FOLDER [NAME...]`.

It needs torch, transformers and onnxscript. Each is exported by both of PyTorch's exporters, where they can.
"""

import sys
from pathlib import Path

import torch
import transformers as hf
from torch import nn

SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
TEXT = {**SMALL, "vocab_size": 128, "pad_token_id": 0}
DECODER = {**TEXT, "num_key_value_heads": 1, "head_dim": 16, "use_cache": False}
TOKENS = {"input_ids": torch.ones(1, 16, dtype=torch.long), "attention_mask": torch.ones(1, 16, dtype=torch.long)}
IMAGE = {"pixel_values": torch.zeros(1, 3, 32, 32)}
AUDIO = {"conv_dim": [16, 16], "conv_stride": [5, 2], "conv_kernel": [10, 3], "num_conv_pos_embeddings": 16}
STAGES = {"depths": [1, 1], "hidden_sizes": [16, 32]}
WINDOWS = {"image_size": 32, "patch_size": 2, "embed_dim": 16, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4}
TRANSFORMERS = {
    "bloom": (TOKENS, {"vocab_size": 128, "hidden_size": 32, "n_layer": 1, "n_head": 2, "use_cache": False}),
    "convnextv2": (IMAGE, {**STAGES, "num_stages": 2}),
    "deberta-v2": (TOKENS, {**TEXT, "relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_buckets": 8}),
    "fnet": ({"input_ids": TOKENS["input_ids"]}, TEXT),
    "gemma2": (TOKENS, DECODER),
    "gptj": (TOKENS, {"vocab_size": 128, "n_embd": 32, "n_layer": 1, "n_head": 2, "rotary_dim": 8, "use_cache": False}),
    "hiera": (
        {"pixel_values": torch.zeros(1, 3, 64, 64)},
        {"image_size": [64, 64], "embed_dim": 8, "depths": [1] * 4, "num_heads": [1] * 4},
    ),
    "longformer": (TOKENS, {**TEXT, "attention_window": 4}),
    "mamba": ({"input_ids": TOKENS["input_ids"][:, :4]}, {**TEXT, "state_size": 4, "use_cache": False}),
    "modernbert": (TOKENS, {**TEXT, "num_hidden_layers": 2, "local_attention": 8}),
    "mpnet": (TOKENS, TEXT),
    "qwen3": (TOKENS, DECODER),
    "swinv2": (IMAGE, WINDOWS),
    "wavlm": ({"input_values": torch.zeros(1, 400)}, {**SMALL, **AUDIO}),
    "xlnet": (TOKENS, {"vocab_size": 128, "d_model": 32, "n_layer": 1, "n_head": 2, "d_inner": 32}),
    "yolos": (IMAGE, {**SMALL, "image_size": [48, 48], "patch_size": 8, "num_detection_tokens": 4}),
}


class Positional(nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.lstm = nn.GRU(8, 16, batch_first=True, bidirectional=True), nn.LSTM(32, 16, batch_first=True)

    def forward(self, x):
        return self.lstm(self.gru(x)[0])[0].log_softmax(-1)


def upscaler():
    layers = [nn.ReflectionPad2d(1), nn.Conv2d(3, 16, 3), nn.GroupNorm(4, 16), nn.Mish(), nn.PixelShuffle(2)]
    return nn.Sequential(*layers, nn.Upsample(scale_factor=2, mode="bicubic"), nn.LocalResponseNorm(3), nn.Softsign())


def video():
    layers = [nn.Conv3d(3, 8, 3, padding=1), nn.InstanceNorm3d(8), nn.SELU(), nn.MaxPool3d(2)]
    return nn.Sequential(*layers, nn.Upsample(scale_factor=2, mode="trilinear"), nn.AdaptiveAvgPool3d(1))


PLAIN = {"recurrent": (Recurrent, [1, 6, 8]), "upscaler": (upscaler, [1, 3, 16, 16]), "video": (video, [1, 3, 4, 8, 8])}


def build(name):
    torch.manual_seed(0)
    if name in PLAIN:
        make, shape = PLAIN[name]
        return make(), (torch.zeros(shape),)
    inputs, options = TRANSFORMERS[name]
    model = hf.AutoModel.from_config(hf.AutoConfig.for_model(name, **options))
    return Positional(model, list(inputs)), tuple(inputs.values())


def main(folder, *names):
    for name in names or [*PLAIN, *TRANSFORMERS]:
        model, inputs = build(name)
        for exporter, options in (("torchscript", {"dynamo": False, "opset_version": 17}), ("dynamo", {})):
            path = Path(folder, f"{name}-{exporter}.onnx")
            try:
                torch.onnx.export(model.eval(), inputs, path, external_data=False, verbose=False, **options)
            except Exception as error:
                print(f"{path.name}: not exported: {str(error)[:100]}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
