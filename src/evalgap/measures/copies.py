"""Which prompts are copies or near-copies of one another: a retry, a typo, a pasted document."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

from evalgap.measures.words import words

_SIMILARITY = 0.7


def copy_groups(texts: Sequence[str]) -> NDArray[np.intp]:
    """A group's number for each text.

    Rare words weigh most, so that two tasks made from one template stay two tasks.
    """
    distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    vectorizer = TfidfVectorizer(analyzer=lambda text: words(text) or [text], binary=True)
    vectors = vectorizer.fit_transform(distinct)
    _, groups = connected_components(vectors @ vectors.T >= _SIMILARITY, directed=False)
    return np.array([groups[distinct[text]] for text in texts], dtype=np.intp)


def surplus(groups: NDArray[np.intp], in_a: NDArray[np.bool_]) -> float:
    """The share of a side that lies in oversized groups, less what the other side has there too.

    Such a group may be one user's retries or a request that everyone makes. The text cannot tell.
    """

    def excess(side: NDArray[np.bool_]) -> NDArray[np.float64]:
        rows = np.bincount(groups[side], minlength=groups.max() + 1)
        return np.asarray(np.maximum(rows / rows.sum() - 1 / np.count_nonzero(rows), 0))

    apart = excess(in_a) - excess(~in_a)
    return round(float(max(apart[apart > 0].sum(), (-apart[apart < 0]).sum())), 4)
