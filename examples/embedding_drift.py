"""Drift in embeddings, with the rows that explain it.

Handwritten digits are embedded in 32 dimensions. Halfway through the stream, sevens become three
times as common. Each of them is a usual digit, so no test of single rows could notice.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from akpca import KernelPCADriftDetector

N_REFERENCE, N_ROWS, CHANGE, WINDOW = 800, 1600, 800, 200

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="embedding_drift.png", help="the picture")
output = parser.parse_args().output

digits, random = load_digits(), np.random.default_rng(0)
embeddings = PCA(32, random_state=0).fit_transform(digits.data)  # or any model's output
reference, others = np.split(random.permutation(len(embeddings)), [N_REFERENCE])
chances = np.where(digits.target[others] == 7, 4.0, 1.0)
stream = np.r_[others[:CHANGE], random.choice(others, N_ROWS - CHANGE, p=chances / chances.sum())]

detector = KernelPCADriftDetector(window=WINDOW).fit(embeddings[reference])
flags = detector.track(embeddings[stream])
ends = np.arange(WINDOW, N_ROWS + 1, 20)
results = [detector.test(embeddings[stream[end - WINDOW : end]]) for end in ends]
examples = stream[-WINDOW:][results[-1].examples]
print(f"first alarm: row {flags.argmax()}")
print(f"sevens: in {np.sum(digits.target[examples] == 7)} of the {len(examples)} examples")

figure = Figure(figsize=(9, 4.5), layout="constrained")
history, gallery = figure.subplots(2, height_ratios=[3, 1])
history.plot(ends, [result.statistic for result in results], label=f"the last {WINDOW} rows")
history.fill_between(
    range(N_ROWS),
    flags,
    transform=history.get_xaxis_transform(),
    color="C3",
    alpha=0.15,
    lw=0,
    label="alarm",
)
history.axvline(CHANGE, color="black", linestyle=":", label="sevens become more common")
history.set(xlabel="row", ylabel="evidence of drift")
history.legend(loc="upper left", frameon=False)
gallery.imshow(np.hstack(np.pad(digits.images[examples], [(0, 0), (0, 0), (1, 1)])), cmap="gray_r")
gallery.set_title("The rows most typical of the change, in the last window")
gallery.set_axis_off()
figure.savefig(output)
print(f"Wrote {output}")
