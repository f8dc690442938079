"""From a fitted tagger and its sentences to the arrays that `reqlang.theory` takes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from reqlang import theory
from reqlang.errors import DataError
from reqlang.learn.measuring import norms, require_tagger
from reqlang.learn.tagger import SequenceTagger
from reqlang.learn.tags import read_tags, tag_positions
from reqlang.learn.training import fingerprint
from reqlang.theory import arguments


class TaggerBounds:
    """The bounds for a fitted tagger, on the sentences that it was trained on.

    Parameters
    ----------
    tagger : SequenceTagger
    features, tags, X
        As they were in `SequenceTagger.fit`.

    Attributes
    ----------
    norm : float
        ‖w‖, the norm of the tagger's weights.

    Raises
    ------
    DataError
        If the tagger is not fitted, or the sentences cannot be read.

    Examples
    --------
    >>> from reqlang.learn import SequenceTagger, TaggerBounds
    >>> features, tags = [[["in"], ["Oslo"]]], [["O", "B"]]
    >>> bounds = TaggerBounds(SequenceTagger().fit(features, tags), features, tags)
    >>> bounds.norm
    2.0
    """

    def __init__(
        self, tagger: SequenceTagger, features: object, tags: object, X: object = None
    ) -> None:
        X = list(X) if isinstance(X, Iterator) else X
        words, scores, _ = require_tagger(tagger)._scored(features, X)
        truth = tag_positions(tagger._classes, read_tags(tags, words.lengths))
        self._scores, self._links = words.split(scores), tagger.transitions_
        self._truth = words.split(truth)
        self._norms = norms(words, len(self._links))
        self._rules: dict[str, Any] = {}
        if tagger.verifier_ is not None:
            self._rules = {"rules": tagger.verifier_, "X": X}
        setup = tagger._setup
        self._training_rules = self._rules if setup.when == "learning" else {}
        self._rho, self._skipped, self._decoder = setup.rho, tagger.skipped_, tagger.decoder
        self._trained_on_these = setup.data in (None, fingerprint(words, truth))
        self._covered = setup.update == "perceptron" and tagger.run_.dominated
        self.norm = math.hypot(np.linalg.norm(tagger.coef_), np.linalg.norm(self._links))

    def margin(
        self, *, margin: float, radius: float, delta: float = 0.05, multiplicative: bool = False
    ) -> theory.Bound:
        """Theorem 6.4, for exact decoding. Fix `margin` and `radius` before you see the data.

        Parameters
        ----------
        margin, delta, multiplicative
            As in `reqlang.theory.structured_bound`.
        radius : float
            At least `norm`.

        Returns
        -------
        Bound

        Raises
        ------
        DataError
            If the decoder is not `"viterbi"`, or `radius` is too small.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger, TaggerBounds
        >>> features, tags = [[["in"], ["Oslo"]]], [["O", "B"]]
        >>> bounds = TaggerBounds(SequenceTagger().fit(features, tags), features, tags)
        >>> bounds.margin(margin=1, radius=10).vacuous
        True
        """
        if self._decoder != "viterbi":
            raise DataError(
                f'this bound holds for the decoder "viterbi", and the tagger\'s is '
                f'"{self._decoder}": change it with `set_params`, or use `pac_bayes`'
            )
        if arguments.at_least("radius", radius, 0) < self.norm:
            raise DataError(f"`radius` is {radius}, but the weights' norm is {self.norm:.6g}")
        loss = theory.multiplicative_loss if multiplicative else theory.additive_loss
        losses = loss(self._scores, self._links, self._truth, margin=margin, **self._rules)
        size = theory.chain_complexity(self._norms.words, classes=len(self._links), radius=radius)
        return theory.structured_bound(
            losses, complexity=size, margin=margin, delta=delta, multiplicative=multiplicative
        )

    def mistakes(self) -> theory.Bound | None:
        """The mistake bound, with the tagger's own weights as the separator u.

        Returns
        -------
        Bound or None
            `None` unless it is a perceptron, its run was dominated, and u separates the sentences.

        Raises
        ------
        DataError
            If `fit` had other features or tags.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger, TaggerBounds
        >>> features, tags = [[["in"], ["Oslo"]]], [["O", "B"]]
        >>> bounds = TaggerBounds(SequenceTagger().fit(features, tags), features, tags)
        >>> bounds.mistakes().value >= 1
        True
        """
        if not self._trained_on_these:
            raise DataError("the mistake bound needs the very `features` and `tags` that `fit` had")
        if not self._covered:
            return None
        margins = theory.sequence_margins(
            self._scores, self._links, self._truth, rho=self._rho, **self._training_rules
        )
        used = ~np.isin(np.arange(len(margins)), self._skipped)
        if not 0 < (least := margins[used].min(initial=math.inf)) < math.inf:
            return None
        radius = self._norms.radii[used].max()
        return theory.mistake_bound(
            rho=self._rho, radius=radius, norm=self.norm, margin=least, dominated=True
        )

    def pac_bayes(
        self,
        *,
        rho: float,
        tau: float | None = None,
        delta: float = 0.05,
        scale: float = 1.0,
        observed: bool = True,
    ) -> theory.Bound:
        """The PAC-Bayes bound for the weights times `scale`, with a decoder of this ρ and τ.

        Parameters
        ----------
        rho, tau, delta, observed
            As in `reqlang.theory.pac_bayes_bound`.
        scale : float, default 1
            It changes no prediction.

        Returns
        -------
        Bound

        Raises
        ------
        DataError
            If there is only one sentence, or the scaled weights are too large.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger, TaggerBounds
        >>> features, tags = [[["in"], ["Oslo"]]] * 2, [["O", "B"]] * 2
        >>> bounds = TaggerBounds(SequenceTagger().fit(features, tags), features, tags)
        >>> bounds.pac_bayes(rho=1).estimate
        True
        """
        scale = arguments.positive("scale", scale)
        scores, links = [table * scale for table in self._scores], self._links * scale
        losses = theory.pac_bayes_loss(
            scores, links, self._truth, sizes=self._norms.sizes, rho=rho, **self._rules
        )
        norm, active = self.norm * scale, self._norms.active
        return theory.pac_bayes_bound(
            losses, norm=norm, active=active, rho=rho, tau=tau, delta=delta, observed=observed
        )
