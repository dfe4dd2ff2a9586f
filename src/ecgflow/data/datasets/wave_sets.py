"""Readers of the SVM study's sources. Each gives `waves`, one a row, with `labels` and `people`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ecgflow.errors import EcgflowError

Arrays = dict[str, Any]
PERG_PEOPLE = "csv/participants_info.csv"
PERG_RATE = 1700


def read_perg(folder: Path, files: list[str]) -> Arrays:
    """PERG-IOBA: each visit's mean wave, and in `channels` each eye's mean over its repeats."""
    if PERG_PEOPLE not in files:
        raise EcgflowError(f"PERG-IOBA needs {PERG_PEOPLE} among its files.")
    visits = pd.read_csv(folder / PERG_PEOPLE, dtype=str, keep_default_na=False)
    numbers = visits["id_record"].astype(int).to_numpy()
    # A visit may name only some of the same person's others, so the links are followed through.
    linked = [np.isin(numbers, [*map(int, re.findall(r"\d+", v))]) for v in visits["rep_record"]]
    person = connected_components(np.array(linked), directed=False)[1]
    visits["first"] = pd.Series(numbers).groupby(person).transform("min")
    visits["file"] = "csv/" + visits["id_record"] + ".csv"
    visits = visits[visits["file"].isin(files)]
    tables = [pd.read_csv(folder / file) for file in visits["file"]]
    eyes = np.array(
        [[t.filter(regex=f"^{eye}_").to_numpy().mean(1) for eye in ("RE", "LE")] for t in tables]
    )
    return {
        "waves": eyes.mean(1),
        "channels": eyes,
        "milliseconds": np.arange(eyes.shape[2]) * 1000 / PERG_RATE,
        "labels": np.where(visits["diagnosis1"] == "Normal", "normal", "abnormal"),
        "people": visits["first"].to_numpy(),
        # The only people on whom designs of `best` were compared.
        "development": visits["first"].to_numpy() % 2 == 1,
    }


def read_wisconsin(folder: Path, files: list[str]) -> Arrays:
    """The original Wisconsin set: nine cytology scores. A sample code is a person."""
    table = pd.read_csv(folder / files[0], header=None, na_values="?")
    whole = table.dropna().to_numpy()
    return {
        "waves": whole[:, 1:-1],
        "labels": np.where(whole[:, -1] == 4, "malignant", "benign"),
        "people": whole[:, 0].astype(int),
        "notes": [f"has {len(table) - len(whole)} rows with a missing score, which are left out"],
    }


def read_iris(folder: Path, files: list[str]) -> Arrays:
    from sklearn.datasets import load_iris

    iris = load_iris()
    labels = iris.target_names[iris.target]
    return {"waves": iris.data, "labels": labels, "people": np.arange(len(labels))}


def simulate_retinas(folder: Path, files: list[str]) -> Arrays:
    """Waves shaped like a pattern electroretinogram; the abnormal ones have a shallower N95."""
    rng = np.random.default_rng(0)
    people, milliseconds = np.repeat(np.arange(30), 2), np.linspace(0, 150, 64)
    abnormal = people % 2 == 1
    peaks = np.exp(-0.5 * ((milliseconds - np.c_[[28, 52, 95]]) / np.c_[[6, 9, 14]]) ** 2)
    heights = np.array([-1, 4, -3]) + rng.normal(0, 0.5, (30, 3))[people]
    heights[abnormal, 2] += 1.5
    eyes = (heights @ peaks)[:, None] + rng.normal(0, 0.5, (len(people), 2, len(milliseconds)))
    return {
        "waves": eyes.mean(1),
        "channels": eyes,
        "milliseconds": milliseconds,
        "labels": np.where(abnormal, "abnormal", "normal"),
        "people": people,
    }
