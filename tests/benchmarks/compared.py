"""Pair scores with the same features for every method: python tests/benchmarks/compared.py

It takes ten evenly spaced cells of each recording in ISORESPONSE_DATA/neural, and 200 of its stimuli or segments.
"""

import os
from pathlib import Path

import pandas as pd

from isoresponse.acquisition import load
from isoresponse.analysis import Experiment
from isoresponse.analysis.protocols import compare

if __name__ == "__main__":
    for folder in sorted(path for path in Path(os.environ["ISORESPONSE_DATA"], "neural").iterdir() if path.is_dir()):
        experiment = Experiment.of(load(folder))
        units = experiment.units[:: len(experiment.units) // 10][:10]
        same, thesis = (
            compare(experiment, methods=methods, units=units, most_rows=200, thesis_features=only, jobs=1)
            for methods, only in (("mahalanobis,strf,svr-rbf", False), ("svr-rbf", True))
        )
        table = pd.concat([same.tables["methods"], thesis.tables["methods"]])
        print(folder.name, table.groupby(["features", "method"])["pair_score"].mean().round(3).to_dict(), flush=True)
