"""Denoise scikit-learn's handwritten digits, with a model that has seen only noisy ones."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from akpca import AdaptiveKernelPCA

N_TRAINING, N_COMPONENTS, N_SHOWN = 1000, 20, 12

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="denoise_images.png", help="the picture")
output = parser.parse_args().output

digits = load_digits().data / 16
training, noisy = np.split(np.random.default_rng(0).normal(digits, 0.25), [N_TRAINING])
clean = digits[N_TRAINING:]

linear = PCA(N_COMPONENTS).fit(training)
model = AdaptiveKernelPCA(N_COMPONENTS, window=N_TRAINING).fit(training)
versions = {
    "clean": clean,
    "noisy": noisy,
    "linear PCA": linear.inverse_transform(linear.transform(noisy)),
    "kernel PCA": model.denoise(noisy),
}

figure = Figure(figsize=(9, 4.5), layout="constrained")
for axes, (name, images) in zip(figure.subplots(len(versions)), versions.items(), strict=True):
    caption = f"{name}: mean squared error {np.mean((images - clean) ** 2):.4f}"
    axes.imshow(np.hstack(images[:N_SHOWN].reshape(-1, 8, 8)), cmap="gray_r", vmin=0, vmax=1)
    axes.set(title=caption, xticks=[], yticks=[])
    print(caption)
figure.savefig(output)
print(f"Wrote {output}")
