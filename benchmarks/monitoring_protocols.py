"""The monitor's test protocols. Each takes `fit`, which turns normal rows into a monitor."""

import copy
from functools import cache

import numpy as np

from benchmarks import public_data

FAULTS = range(1, 22)
DETECTABLE = [fault for fault in FAULTS if fault not in (3, 9, 15)]
FAULT_START = 160
KNOWN_CAUSES = {4: (51, 9), 6: (1, 44), 7: (45, 4), 11: (51, 9), 14: (9, 51, 21)}  # from 1

plant = cache(public_data.tennessee_eastman)


def afresh(monitor, rows):
    return copy.deepcopy(monitor).track(rows)


def plant_false_alarms(monitor):
    return afresh(monitor, plant("d00_te")).alarm.mean()


def plant_detection(monitor, faults=FAULTS):
    """The share of each fault's rows in alarm."""
    return {
        fault: afresh(monitor, plant(f"d{fault:02}_te")).alarm[FAULT_START:].mean()
        for fault in faults
    }


def drifting_plant(seed):
    """Normal operation, with 6 measurements on a ramp to 2.5 standard deviations."""
    random = np.random.default_rng(seed)
    rows = plant("d00_te").copy()
    columns = random.choice(22, 6, replace=False)
    ends = 2.5 * random.choice([-1, 1], 6) * plant("d00").std(axis=0)[columns]
    rows[:, columns] += np.linspace(0, 1, len(rows))[:, None] * ends
    return rows


def drift_false_alarms(monitor, n_seeds=20):
    return np.array([afresh(monitor, drifting_plant(seed)).alarm.mean() for seed in range(n_seeds)])


def right_causes(monitor):
    """For each fault, the share of its first 10 alarms whose top variable is a known cause."""
    shares = {}
    for fault, causes in KNOWN_CAUSES.items():
        rows, running = plant(f"d{fault:02}_te"), copy.deepcopy(monitor)
        running.track(rows[:FAULT_START])
        alarms = FAULT_START + np.flatnonzero(afresh(running, rows[FAULT_START:]).alarm)[:10]
        top = [running.contributions(rows[row - 2 : row + 1])[-1].argmax() + 1 for row in alarms]
        shares[fault] = np.isin(top, causes).mean()
    return shares


def ring_rows(random, n_rows, radius=1.0):
    angles = random.uniform(0, 2 * np.pi, n_rows)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return radius * circle + 0.05 * random.standard_normal((n_rows, 2))


def ring(fit, seed):
    """False alarms on a noisy ring, and detection of points inside it."""
    random = np.random.default_rng(seed)
    monitor = fit(ring_rows(random, 500))
    alarm = monitor.track(np.vstack([ring_rows(random, 500), ring_rows(random, 300, 0.6)])).alarm
    return alarm[:500].mean(), alarm[500:].mean()


def skab(fit, every=1):
    """F1, false alarms and missed alarms, pooled over the rig's runs."""
    alarms, labels = [], []
    for path in sorted((public_data.FOLDER / "skab").glob("[ov]*/*.csv"))[::every]:
        table = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 10))
        alarms.append(fit(table[:400, :8]).track(table[400:, :8]).alarm)
        labels.append(table[400:, 8] > 0)
    alarm, faulty = np.concatenate(alarms), np.concatenate(labels)
    f1 = 2 * (alarm & faulty).sum() / (alarm.sum() + faulty.sum())
    return f1, alarm[~faulty].mean(), 1 - alarm[faulty].mean()


def server(fit):
    """False alarms, events caught, and events in all."""
    with np.load(public_data.FOLDER / "server-machine" / "machine-1-6.npz") as data:
        alarm = fit(data["train"][-2000:].astype(float)).track(data["test"].astype(float)).alarm
        faulty = data["test_label"] > 0
    bounds = np.flatnonzero(np.diff(faulty, prepend=False, append=False)).reshape(-1, 2)
    return alarm[~faulty].mean(), sum(alarm[a:b].any() for a, b in bounds), len(bounds)
