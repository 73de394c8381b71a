"""A prior over continuous actions is a mixture of Gaussians, with one on each named action."""

import numpy as np

PRIOR_WIDTH = 0.5  # of each Gaussian, as a share of the usual gap between two


def prior_width(points: np.ndarray) -> float:
    gaps = np.linalg.norm(points[:, None] - points, axis=-1)
    nearest = np.where(gaps > 0, gaps, max(gaps.max(), 1)).min(axis=1)
    return float(PRIOR_WIDTH * nearest.mean())
