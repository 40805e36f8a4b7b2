"""Memory-mapped float32 weights, stored (in, out), into a bfloat16 model's (out, in) parameters.

Each weight is transposed and cast in one pass, straight from the file's pages.
"""

import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

import restride as rs

model = torch.nn.Sequential(torch.nn.Linear(768, 3072), torch.nn.Linear(3072, 768)).bfloat16()
parameters = dict(model.named_parameters())
stored = {name: torch.randn(parameter.shape[::-1]) for name, parameter in parameters.items()}

with tempfile.TemporaryDirectory() as folder:
    save_file(stored, Path(folder, "model.safetensors"))
    mapped = load_file(Path(folder, "model.safetensors"))  # maps the file; reads nothing yet
    with torch.no_grad():
        rs.copyto_many(parameters.values(), [mapped[name].t() for name in parameters])

for name, parameter in parameters.items():
    assert torch.equal(parameter, stored[name].t().bfloat16())
    print(f"{name}: {tuple(stored[name].shape)} float32 to {tuple(parameter.shape)} bfloat16")
