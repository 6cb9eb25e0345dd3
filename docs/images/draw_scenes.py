"""Draw the pictures of docs/projection.md: `python -m docs.images.draw_scenes`."""

from pathlib import Path

import pandas as pd
from PIL import Image

import gpudisc as gd
from gpudisc.report.plots.projections import write_views
from tests.projection.scenes import scene

SCENES = {
    "outliers": ("overlap", "fisher", 1),
    "sandwich": ("overlap", "fisher", 1),
    "equal means": ("kullback", "fisher", 1),
    "xor": ("overlap", "fisher", 2),
    "second vector": ("kullback", "sammon", 2),
}

for name, (*indices, count) in SCENES.items():
    X, y = scene(name, seed=1)
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(1, 6)])
    path = Path(__file__).with_name(f"projection-{name.replace(' ', '-')}.png")
    write_views([gd.ProjectionPursuit(i, count).fit(frame, y).summary() for i in indices], path)
    picture = Image.open(path).convert("RGB")
    picture.quantize(64, Image.Quantize.FASTOCTREE).save(path, optimize=True)
