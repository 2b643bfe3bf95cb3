"""Accuracy of the stability maps on unseen points with no outage, beside the paper's form and baselines.

Stored sections in the workspace spare most of the simulation for the worst of all contingencies.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import DBSCAN, KMeans
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import tsa_engine as tsa
from benchmarks.tables import print_table
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED
from tsa_engine.datasets.clearing import clearing_samples
from tsa_engine.datasets.section import section_features
from tsa_engine.learning.levels import LevelClassifier, merge_into_levels
from tsa_engine.training.stability_map import LEVELS, StabilityMap, fit_map, mapped_study, measure, sizes
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.preparation import datasets

SEEDS = 3
TEST_POINTS = 3000
# Grid, faulted bus, sizes of the map, and the paper's test size, cluster count and accuracy, then the target.
CASES = [
    ("ieee39", 26, (2000, 500), (100, 10, "91%", "95.5%")),
    ("ieee9", 7, (2000, 300), (60, 6, "86.7%", "93.4%")),
    ("ieee39", None, (2000, 1200, 360), None),
]


def spread(values: list[float], form: str = ".1%") -> str:
    return f"{np.mean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def rivals(built: StabilityMap, unseen: np.ndarray, clusters: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each has the map's own key features and, unless it says otherwise, their weights."""
    ours, seen = built.classifier, built.values[:, built.key]
    levels, space, queries = ours.levels_, ours.place(seen), ours.place(unseen)
    yield "Ours, without the weights", LevelClassifier().fit(seen, levels).predict(unseen)
    yield "Purely unsupervised form", LevelClassifier(ours.weights, False).fit(seen, levels).predict(unseen)

    means = KMeans(clusters, n_init=10, random_state=0).fit(space)
    named = KNeighborsClassifier(1).fit(
        means.cluster_centers_[means.labels_], merge_into_levels(means.labels_, levels)
    )
    yield "k-means, the paper's cluster count", named.predict(queries)
    # DBSCAN gets the radius that suits the training levels best.
    merged = [
        merge_into_levels(DBSCAN(radius).fit_predict(space), levels) for radius in np.geomspace(0.01, 0.2, 12)
    ]
    best = max(merged, key=lambda estimate: (estimate == levels).mean())
    yield "DBSCAN, best radius", KNeighborsClassifier().fit(space, best).predict(queries)

    yield "5 nearest of all samples", KNeighborsClassifier().fit(space, levels).predict(queries)
    rule = DecisionTreeClassifier(max_leaf_nodes=3).fit(seen[:, :1], levels)
    yield "Two limits on the weightiest feature", rule.predict(unseen[:, :1])
    line = LinearRegression().fit(space, np.log(built.cct_s + 0.001))
    yield "Linear fit of log CCT", built.level_of(np.exp(line.predict(queries)) - 0.001)


def score_case(grid_name: str, bus: int | None, counts: tuple[int, ...], paper: tuple | None) -> None:
    study, fault = tsa.Study(tsa.load_grid(grid_name)), tsa.Contingency(bus) if bus else None
    source = datasets(Workspace.open(), mapped_study(study, fault))
    pool, pool_s = clearing_samples(source, SEEDS * counts[0], SEEDS * counts[0], TRAINING_SEED)
    unseen, unseen_s = clearing_samples(source, TEST_POINTS, TEST_POINTS, TEST_SEED)
    values, table = measure(study.grid, unseen), {}
    for count in counts:
        runs: dict[str, list[float]] = {}
        for seed in range(SEEDS):
            rows = slice(seed * counts[0], seed * counts[0] + count)  # no two seeds share a point
            built = fit_map(study, fault, pool[rows], pool_s[rows], seed=seed)
            truth, words = (
                built.level_of(unseen_s),
                tsa.estimate_levels(study, built, unseen)["level"].to_numpy(),
            )
            right, size = words == np.array(LEVELS)[truth], sizes(built)
            figures = {
                "Ours": right.mean(),
                "Low called high, count": ((truth == 0) & (words == "high")).sum(),
                "Low called medium, of the low": (words[truth == 0] == "medium").mean(),
                "Outside, counted as wrong": (words == "").mean(),
                "Key features, count": len(built.key),
                "Clusters, count": size["clusters"],
                "Boundary samples": size["boundary"] / size["samples"],
            }
            if paper:
                plain = LevelClassifier(built.classifier.weights, False)
                plain.fit(built.values[:, built.key], built.classifier.levels_)
                figures["Ours, on the paper's test size"] = right[: paper[0]].mean()
                figures["Unsupervised clusters, count"] = plain.clustering_.labels_.max() + 1
                figures["Unsupervised boundary samples"] = plain.boundary_.mean()
            for name, estimate in rivals(built, values[:, built.key], paper[1] if paper else 10):
                figures[name] = (estimate == truth).mean()
            for name, figure in figures.items():
                runs.setdefault(name, []).append(float(figure))
            names = [section_features(study.grid)[column].name for column in built.key]
            print(f"{count} points, seed {seed}: thresholds {built.thresholds_s} s; {', '.join(names)}")
        for name, found in runs.items():
            counted = name.endswith(", count")
            table.setdefault(name, []).append(
                ", ".join(f"{n:g}" for n in found) if counted else spread(found)
            )

    print(f"\n{grid_name}, {built.name}" + (f": paper {paper[2]}, target {paper[3]}" if paper else ""))
    titles = ["", *(f"{count:,} points" for count in counts)]
    print_table(titles, ([name, *cells] for name, cells in table.items()))


def main() -> None:
    for case in CASES:
        score_case(*case)


if __name__ == "__main__":
    main()
