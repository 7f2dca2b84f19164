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
