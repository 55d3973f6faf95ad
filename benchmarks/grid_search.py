"""What a programmer would write instead of `calibrant build`: FILE TARGET JOBS.

GridSearchCV over 12 preprocessings and 20 PLS factors, with 10 folds.
"""

import sys
from functools import partial

import pandas as pd
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer


def treat(x, snv, order, window):
    if snv:
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    return savgol_filter(x, window, 2, deriv=order) if window else x


def grid_search(jobs):
    filters = [(0, 0), (1, 7), (1, 15), (1, 31), (2, 15), (2, 31)]
    steps = [
        FunctionTransformer(partial(treat, snv=snv, order=order, window=window))
        for snv in (False, True)
        for order, window in filters
    ]
    return GridSearchCV(
        Pipeline([("treat", "passthrough"), ("pls", PLSRegression(scale=False))]),
        {"treat": steps, "pls__n_components": range(1, 21)},
        cv=KFold(10, shuffle=True, random_state=0),
        scoring="neg_root_mean_squared_error",
        n_jobs=jobs,
    )


if __name__ == "__main__":
    path, target, jobs = sys.argv[1:]
    table, search = pd.read_csv(path).dropna(subset=target), grid_search(int(jobs))
    search.fit(table.filter(regex=r"^\d").to_numpy(), table[target].to_numpy())
    print(search.best_params_, -search.best_score_)
