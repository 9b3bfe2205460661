"""The classes' true shares, from the counts of a model's predictions and its confusion matrix.

The intervals hold each share that a test can't reject (Fieller's method). They widen to the whole
range when the model tells us nothing, where resampling the estimate would not.
`tools/check_intervals.py` measures the coverage.
"""

import numpy as np
from scipy.optimize import nnls

from poikeras.scoring.intervals import binomial_interval

Z = 1.96
TOLERANCE = 1e-10  # Of the mean log-likelihood.
ROUNDING = 1e-14  # A gain in it below this may be a rounding error, which could recur for ever.
HALVINGS = 20
RIDGE = 1e-3 * np.pi  # No matrix of counts is singular with this added to its diagonal.
SMOOTHING = 0.01  # Of a post a class. Spread over the answers, it leaves none impossible.
UNSEEN_POSTS = 2  # Added to the variance, for the mistakes that were too rare to be seen.
CONTINUITY = 0.25  # Of a post. It is added to each margin, since counts are whole numbers.


class Mixing:
    """How a model turns true classes into predicted ones, as far as `confusion` shows it.

    Args:
        confusion: Counts of held-out posts, as [true class, predicted class].
    """

    def __init__(self, confusion: np.ndarray) -> None:
        self.posts = confusion.sum(axis=1)
        self.is_other = ~np.eye(len(confusion), dtype=bool)
        self.smoothed_rates = _row_shares(confusion + SMOOTHING / len(confusion))
        rates = _row_shares(confusion + RIDGE * np.eye(len(confusion)))
        self.low_rates, self.high_rates = binomial_interval(rates, self.posts[:, None])

        # Each answer earns points for each class. A post of that class earns 1 on average, and
        # any other post 0, so a corpus's mean points estimate the class's share.
        self.points = np.linalg.inv(rates)  # [answer, class]
        # These are [true class, class that earns].
        means = rates @ self.points
        self.mean_squares = rates @ self.points**2
        spreads = np.maximum(self.mean_squares - means**2, 0)
        self.variances = spreads / np.maximum(self.posts, 1)[:, None]
        reach = np.maximum(self.points.max(axis=0) - means, means - self.points.min(axis=0))
        self.steps = reach / (self.posts[:, None] + 1)  # How far one more post could move a mean.

    def true_shares(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The likeliest shares, and the low and the high ends of their 95% intervals.

        Args:
            seen: How many of a corpus's posts the model gave each class.
        """
        shares = _likeliest_shares(seen / seen.sum(), self.smoothed_rates)
        low, high = self._not_rejected(seen, shares)
        floor, ceiling = self._bounds(seen, shares)
        low, high = np.maximum(low, floor), np.minimum(high, ceiling)
        if not self.posts.all():  # Any post may be of a class that was never held out.
            low, high = np.zeros_like(low), np.where(self.posts > 0, ceiling, 1)
        return shares, np.minimum(low, shares), np.maximum(high, shares)

    def _not_rejected(
        self, seen: np.ndarray, likeliest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest share of each class that agrees with its mean points."""
        posts = seen.sum()
        estimate = seen @ self.points / posts
        # For the variance, the other classes divide the rest roughly as they seem to.
        rest = (likeliest + (seen + 1 / len(seen)) / posts)[:, None] * self.is_other
        rest /= np.maximum(rest.sum(axis=0), 1e-12)
        rest_square = (rest * self.mean_squares).sum(axis=0)
        rest_variance = (rest**2 * self.variances).sum(axis=0)
        rest_step = (rest * self.steps).max(axis=0)

        def agrees(share: np.ndarray) -> np.ndarray:
            mean_square = share * self.mean_squares.diagonal() + (1 - share) * rest_square
            of_corpus = np.maximum(mean_square - share**2, 0) / posts
            of_matrix = share**2 * self.variances.diagonal() + (1 - share) ** 2 * rest_variance
            step = np.maximum(share * self.steps.diagonal(), (1 - share) * rest_step)
            variance = of_corpus + of_matrix + UNSEEN_POSTS * step**2
            # An estimate may lie outside 0 to 1, so being near the likeliest share is enough.
            distance = np.minimum(abs(share - estimate), abs(share - likeliest))
            between = (share - estimate) * (share - likeliest) <= 0
            return between | (distance <= Z * np.sqrt(variance) + CONTINUITY / posts)

        # Bisection, from the likeliest share towards both 0 and 1.
        outside = np.array([np.zeros_like(likeliest), np.ones_like(likeliest)])
        inside = np.where(agrees(outside), outside, likeliest)
        for _ in range(HALVINGS):
            middle = (inside + outside) / 2
            agreed = agrees(middle)
            inside, outside = np.where(agreed, middle, inside), np.where(agreed, outside, middle)
        return inside[0], inside[1]

    def _bounds(self, seen: np.ndarray, likeliest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each class's own count allows, however the other classes divide the rest.

        This still says something when the points are mostly noise, as they are when a class is
        never predicted.
        """
        counted, fitted = seen / seen.sum(), likeliest @ self.smoothed_rates
        fewest = binomial_interval(np.minimum(counted, fitted), seen.sum())[0]
        most = binomial_interval(np.maximum(counted, fitted), seen.sum())[1]

        most_of_others = self.high_rates.max(axis=0, where=self.is_other, initial=0)
        least_of_others = self.low_rates.min(axis=0, where=self.is_other, initial=1)
        floor = _share_for(fewest, self.high_rates.diagonal(), most_of_others, default=0)
        ceiling = _share_for(most, self.low_rates.diagonal(), least_of_others, default=1)
        return floor, ceiling.clip(max=1)


def _share_for(seen: np.ndarray, own: np.ndarray, others: np.ndarray, default: float) -> np.ndarray:
    """The share at which `seen` is `share * own + (1 - share) * others`."""
    unknown = np.full_like(seen, default)
    return np.divide(seen - others, own - others, out=unknown, where=own > others)


def _row_shares(matrix: np.ndarray) -> np.ndarray:
    return matrix / matrix.sum(axis=-1, keepdims=True)


def _likeliest_shares(counted: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The shares that best explain the `counted` shares of the answers, given the model's `rates`.

    This is Newton's method, with each step solved as least squares over non-negative shares.
    """
    classes = len(rates)
    rates, counted = rates[:, counted > 0], counted[counted > 0]

    def likelihood(shares: np.ndarray) -> float:
        return counted @ np.log(shares @ rates)

    shares = _row_shares(rates @ counted)
    while True:
        ratios = rates / (shares @ rates)
        # The likelihood is concave, so its slope bounds what is left to gain.
        if (ratios @ counted).max() - 1 < TOLERANCE:
            return shares
        # To second order it peaks where every ratio's mean is 2. The last row fixes the scale.
        system = np.vstack([((ratios - 2) * np.sqrt(counted)).T, np.ones(classes)])
        peak = nnls(system, np.eye(len(system))[-1], maxiter=100 * classes)[0]
        steps = (shares + (peak / peak.sum() - shares) / 2**n for n in range(HALVINGS))
        to_beat = likelihood(shares) + ROUNDING
        better = next((step for step in steps if likelihood(step) > to_beat), None)
        if better is None:
            return shares
        shares = better
