"""The overlaps of examples/visual_tracking.py."""

from benchmarks import public_data
from benchmarks.experiments.page import progress
from examples.visual_tracking import both_paths, generated_video, overlaps, recorded_video


def videos(page):
    yield "generated", generated_video()
    if page.has_data:
        yield "Crossing", recorded_video(public_data.FOLDER / "crossing")


def run(page):
    table, kept = [], slice(3 if page.quick else None)
    for title, (frames, truth) in videos(page):
        progress(f"  {title}")
        for name, path in both_paths(frames[kept], truth[0]).items():
            overlap = overlaps(path, truth[kept])
            table.append([title, name, f"{overlap.mean():.2f}", f"{overlap.min():.2f}"])
    page.table("tracking", ["video", "model", "mean overlap", "least overlap"], table)
