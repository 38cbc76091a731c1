"""Synthetic data for judged_mean. Run where ppi-python is installed, it prints ppi_py's answers."""

import numpy as np

# Each has the judge's slope on the human label, its noise, the labels and the rows.
CASES = {
    "good": (1, 0.3, 100, 2000),
    "weak": (0.5, 1.5, 100, 2000),
    "on a smaller scale": (0.2, 0.05, 150, 1000),
    "reversed": (-1, 0.3, 100, 500),
    "mostly labelled": (1, 0.5, 400, 500),
}


def data_of(case):
    slope, noise, labels, rows = CASES[case]
    # Unlike the newer generators, this one gives the same numbers in every NumPy.
    rng = np.random.RandomState(0)
    human = rng.normal(3, 1, rows)
    judge = 1 + slope * human + noise * rng.normal(size=rows)
    human[labels:] = np.nan
    return human, judge


if __name__ == "__main__":
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    for case in CASES:
        human, judge = data_of(case)
        known = ~np.isnan(human)
        data = human[known], judge[known], judge[~known]
        answers = ppi_mean_pointestimate(*data), *ppi_mean_ci(*data, alpha=0.05)
        print(f'"{case}": {tuple(round(answer.item(), 12) for answer in answers)},')
