"""Features from a drifting stream, for a classifier that is trained once.

Handwritten digits come through a scanner whose glass grows dirty. Only the first rows have labels.
The kernel PCA needs none, so it goes on learning, and its stable scores keep their meaning.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from akpca import AdaptiveKernelPCA

WINDOW, N_WINDOWS = 500, 8

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="stable_features.png", help="the picture")
output = parser.parse_args().output

random = np.random.default_rng(0)
digits, labels = load_digits(return_X_y=True)
order = random.permutation(len(digits))
first, later = order[:WINDOW], random.choice(order[WINDOW:], N_WINDOWS * WINDOW)
dirt = np.linspace(0, 1, len(later))[:, None] * random.normal(scale=8, size=64)
stream = digits[later] + dirt

stable = AdaptiveKernelPCA(20, window=WINDOW, coordinates="stable").fit(digits[first])
principal = AdaptiveKernelPCA(20, window=WINDOW).fit(digits[first])
classifier = SVC(kernel="linear").fit(stable.transform(digits[first]), labels[first])
scores = {
    "frozen": stable.transform(stream),  # before it learns any more
    "principal": principal.track(stream).scores,
    "stable": stable.track(stream).scores,
}

figure = Figure(figsize=(9, 4), layout="constrained")
samples, history = figure.subplots(2, height_ratios=[1, 4])
shown = stream[np.linspace(0, len(stream) - 1, 16, dtype=int)]
samples.imshow(np.hstack(shown.reshape(-1, 8, 8)), cmap="gray_r", vmin=0, vmax=20)
samples.set(title="The stream, from its first row to its last", xticks=[], yticks=[])
for name, values in scores.items():
    accuracies = (classifier.predict(values) == labels[later]).reshape(2 * N_WINDOWS, -1).mean(1)
    history.plot((np.arange(len(accuracies)) + 0.5) * WINDOW / 2, accuracies, label=name)
    print(f"{name}: mean accuracy {accuracies.mean():.3f}")
history.set(xlabel="row", ylabel="accuracy", ylim=(0, 1))
history.legend(title="scores", frameon=False)
figure.savefig(output)
print(f"Wrote {output}")
