"""Follow an object through a video, with an appearance model that adapts and one that is frozen.

In each frame the tracker tries boxes near the last one, and takes the patch with the least
reconstruction error. Only the first frame's true box is given. A box is (x, y, width, height).
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.patches import Rectangle
from scipy.ndimage import gaussian_filter, map_coordinates

from akpca import AdaptiveKernelPCA

TICKS = (np.arange(16) + 0.5) / 16  # where a patch samples its box, along each side
SEARCH = list(product(range(-5, 6), range(-5, 6), [0.99, 1, 1.01]))  # right, down, zoom
JITTER = list(product([-0.5, 0, 0.5], [-0.5, 0, 0.5], [1]))


def generated_video(n_frames=80, seed=0):
    """A square crosses a textured scene, while its own texture turns into another."""
    random = np.random.default_rng(seed)
    scene = gaussian_filter(random.normal(size=(120, 200)), 2)
    first, last = gaussian_filter(random.normal(size=(2, 28, 28)), (0, 2, 2))
    frames, boxes = [], []
    for time in np.linspace(0, 1, n_frames):
        x, y, angle = round(10 + 150 * time), round(45 + 30 * np.sin(6 * time)), np.pi * time
        frame = scene.copy()
        frame[y : y + 28, x : x + 28] = 1.5 * (np.cos(angle) * first + np.sin(angle) * last)
        frames.append(random.normal(frame, 0.02))
        boxes.append((x, y, 28, 28))
    return frames, np.array(boxes, dtype=float)


def recorded_video(folder):
    """In the layout of the OTB benchmark, whose pixels count from 1."""
    lines = (folder / "groundtruth_rect.txt").read_text().replace(",", " ").splitlines()
    boxes = np.loadtxt(lines, ndmin=2)
    frames = [np.atleast_3d(imread(path)).mean(axis=2) for path in sorted(folder.glob("img/*.jpg"))]
    if boxes.shape != (len(frames), 4) or len(frames) < 2:
        raise ValueError(f"Found {len(frames)} frames, and boxes of shape {boxes.shape}")
    if not (np.isfinite(boxes).all() and (boxes[:, 2:] > 0).all()):
        raise ValueError("A box is missing or empty")
    return frames, boxes - [1, 1, 0, 0]


def moved(box, moves):
    moves = np.array(moves)
    sizes = box[2:] * moves[:, 2:]
    return np.hstack([box[:2] + moves[:, :2] + (box[2:] - sizes) / 2, sizes])


def patches(frame, boxes):
    """One row for each box, without its brightness and contrast."""
    x, y, width, height = boxes.T[:, :, None, None]
    places = np.broadcast_arrays(y + height * TICKS[:, None] - 0.5, x + width * TICKS - 0.5)
    rows = map_coordinates(frame, places, order=1, mode="nearest").reshape(len(boxes), -1)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def follow(frames, box, adapt):
    # One frame's patches are too alike to give a gamma. Unit rows are at most 2 apart.
    model = AdaptiveKernelPCA(8, window=40, gamma=0.5).fit(patches(frames[0], moved(box, JITTER)))
    path = [box]
    for frame in frames[1:]:
        boxes = moved(path[-1], SEARCH)
        rows = patches(frame, boxes)
        best = model.reconstruction_error(rows).argmin()
        path.append(boxes[best])
        if adapt:
            model.partial_fit(rows[[best]])
    return np.array(path)


def both_paths(frames, box):
    return {"adaptive": follow(frames, box, adapt=True), "frozen": follow(frames, box, adapt=False)}


def overlaps(first, second):
    """The area that two boxes share, over the area that they cover."""
    ends = np.minimum(first[:, :2] + first[:, 2:], second[:, :2] + second[:, 2:])
    shared = np.maximum(ends - np.maximum(first[:, :2], second[:, :2]), 0).prod(axis=1)
    return shared / (first[:, 2:].prod(axis=1) + second[:, 2:].prod(axis=1) - shared)


def picture(frames, truth, paths):
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    panels = figure.subplot_mosaic("0123;hhhh")
    history = panels.pop("h")
    for name, path in paths.items():
        history.plot(overlaps(path, truth), label=name)
    history.set(xlabel="frame", ylabel="overlap with the true (white) box", ylim=(-0.05, 1.05))
    history.legend()
    numbers = np.linspace(0, len(frames) - 1, len(panels), dtype=int)
    for axes, number in zip(panels.values(), numbers, strict=True):
        axes.imshow(frames[number], cmap="gray")
        axes.set(title=f"frame {number}", xticks=[], yticks=[])
        for colour, path in zip(("w", "C0", "C1"), (truth, *paths.values()), strict=True):
            x, y, width, height = path[number]
            axes.add_patch(Rectangle((x, y), width, height, fill=False, color=colour, lw=1.5))
    return figure


def main():
    layout = "img/*.jpg, and groundtruth_rect.txt with one box for each frame"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help=f"{layout} (default: generated)")
    parser.add_argument("-o", "--output", default="visual_tracking.png", help="the picture")
    options = parser.parse_args()
    try:
        frames, truth = recorded_video(options.folder) if options.folder else generated_video()
    except (OSError, ValueError) as error:
        parser.error(f"{error}. The folder must hold {layout}.")
    paths = both_paths(frames, truth[0])
    for name, path in paths.items():
        overlap = overlaps(path, truth)
        print(f"{name}: mean overlap {overlap.mean():.3f}, least {overlap.min():.3f}")
    picture(frames, truth, paths).savefig(options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
