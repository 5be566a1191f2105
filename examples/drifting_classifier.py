"""Streaming features for a classifier, on two rings that travel across the plane.

Each block is predicted before it is learned. Every classifier is refitted to the latest rows,
so only the features differ.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from akpca import AdaptiveKernelPCA

N_ROWS, WINDOW, BLOCK = 4000, 200, 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="drifting_classifier.png", help="the picture")
output = parser.parse_args().output

rows, labels = make_circles(N_ROWS, noise=0.1, factor=0.4, random_state=0)
rows[:, 0] += np.linspace(0, 6, N_ROWS)

adaptive, frozen = (AdaptiveKernelPCA(5, window=WINDOW).fit(rows[:WINDOW]) for _ in range(2))
features = {"adaptive": adaptive.transform, "frozen": frozen.transform, "raw": np.asarray}
classifier = make_pipeline(StandardScaler(), LogisticRegression())
starts = range(WINDOW, N_ROWS, BLOCK)
accuracies = {name: [] for name in features}
for start in starts:
    recent, block = slice(start - WINDOW, start), slice(start, start + BLOCK)
    for name, transform in features.items():
        # The components move, so the recent rows' scores are taken anew.
        classifier.fit(transform(rows[recent]), labels[recent])
        accuracies[name].append(classifier.score(transform(rows[block]), labels[block]))
    adaptive.partial_fit(rows[block])

figure = Figure(figsize=(10, 3.5), layout="constrained")
plane, history = figure.subplots(1, 2)
for start in 0, N_ROWS // 2, N_ROWS - WINDOW:
    shown = slice(start, start + WINDOW)
    plane.scatter(*rows[shown].T, c=labels[shown], s=8, cmap="PiYG")
plane.set(title="The first, middle and last window", aspect="equal")
for name, values in accuracies.items():
    history.plot(starts, values, label=f"{name} features")
    print(f"{name}: mean accuracy {np.mean(values):.3f}")
history.set(title="Accuracy on the next block", xlabel="row")
figure.legend(loc="outside lower right", ncols=3, frameon=False)
figure.savefig(output)
print(f"Wrote {output}")
