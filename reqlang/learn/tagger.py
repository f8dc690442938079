"""`SequenceTagger`: a linear chain whose every output is feasible."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any, Literal, Self

import numpy as np

from reqlang.core.arguments import choice
from reqlang.core.trellises import free_trellises
from reqlang.data.columns import Array
from reqlang.data.outputs import label_array
from reqlang.errors import DataError, Rejected
from reqlang.learn.decoders import DECODERS, VITERBI, Trellises, choose_decoders
from reqlang.learn.features import WordMatrix, encode, learn_features, nested_lists
from reqlang.learn.model_file import FittedState, read_model, write_model
from reqlang.learn.tags import (
    TagRules,
    check_kind,
    found_classes,
    read_tags,
    tag_positions,
    tag_space,
)
from reqlang.learn.training import STAGES, UPDATES, Learner, Run, Setup, fingerprint
from reqlang.loading import row_verifier_of
from reqlang.theory import arguments
from reqlang.validation.progress import progress_bar
from reqlang.verifier import OnReject, Verifier
from reqlang.wording import counted, given, listed, named

_LARGEST_RHO = 1e6  # It multiplies the weights, which must stay finite.
_WORDS_FOR_PROGRESS_BAR = 100_000


class SequenceTagger:
    """An averaged structured perceptron or passive-aggressive learner, behind the rules.

    A sequence scores the sum of its words' `coef_` and its neighbours' `transitions_`.

    Parameters
    ----------
    rules : Verifier or path, optional
        Their one output is a sequence of labels. `None` allows every sequence.
    update : {"perceptron", "pa"}, default "perceptron"
        On a mistake y′, both move the weights along Δ = ρ·Φ(y) − Φ(y′).
    decoder : {"viterbi", "second_best", "greedy", "gid", "mix"}, default "viterbi"
        It serves training and prediction.
    rho : float, default 1
        ρ in the update.
    u : float, default 0.8
        The chance that `"mix"` uses Viterbi, and not `"gid"`.
    C : float, default 1
        The largest step of `"pa"`.
    epochs : int, default 10
    when : {"learning", "inference"}, default "learning"
        `"inference"` trains without the rules, and applies them only in `predict`.
    seed : int, default 0
        Fixes the order of the sentences, and the draws of `"mix"`.
    on_reject : {"raise", "mark"}, default "raise"
        What `predict` does with a sentence that has no feasible tags.
    progress : bool, optional
        Whether to show a bar. By default there is one on a terminal.

    Attributes
    ----------
    classes_ : array
        The tags in declared order, or sorted if there are no rules.
    vocabulary_ : dict of str to int
        Each feature's row in `coef_`.
    coef_, transitions_ : array
        The weights: features × tags, and tags × tags.
    infeasible_, skipped_ : array of int
        The training sentences that break the rules, and those that were left out for it.
    run_ : Run
        The mistakes of each epoch, and whether the run was dominated.

    Examples
    --------
    >>> import reqlang
    >>> from reqlang.learn import SequenceTagger
    >>> rules = reqlang.loads("output tags: seq of {O, B, I}  rule starts: tags[0] != I")
    >>> tagger = SequenceTagger(rules).fit([[["New"], ["York"]]], [["B", "I"]])
    >>> tagger.predict([[["New"], ["York"]], [["York"]]])
    [['B', 'I'], ['B']]
    """

    def __init__(
        self,
        rules: Verifier | str | os.PathLike[str] | None = None,
        *,
        update: Literal["perceptron", "pa"] = "perceptron",
        decoder: Literal["viterbi", "second_best", "greedy", "gid", "mix"] = "viterbi",
        rho: float = 1.0,
        u: float = 0.8,
        C: float = 1.0,
        epochs: int = 10,
        when: Literal["learning", "inference"] = "learning",
        seed: int = 0,
        on_reject: OnReject = "raise",
        progress: bool | None = None,
    ) -> None:
        self.rules = rules
        self.update = update
        self.decoder = decoder
        self.rho = rho
        self.u = u
        self.C = C
        self.epochs = epochs
        self.when = when
        self.seed = seed
        self.on_reject = on_reject
        self.progress = progress

    def fit(self, features: object, tags: object, X: object = None) -> Self:
        """Learn afresh. Sentences that break the rules are listed in `infeasible_`.

        Parameters
        ----------
        features : list of sentences
            A sentence is a list of words. A word is a list of strings, or a mapping from names to
            numbers or strings.
        tags : list of lists
            A tag for each word.
        X : batch, optional
            A row for each sentence, if the rules read inputs.

        Returns
        -------
        self

        Raises
        ------
        DataError
            If an argument cannot be used, or every sentence breaks the rules.
        UnsupportedError
            If the rules have another kind of output, or the decoder cannot follow them.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger
        >>> SequenceTagger().fit([[["in"], ["Oslo"]]], [["O", "B"]]).classes_.tolist()
        ['B', 'O']
        """
        self._check_parameters()
        verifier = None if self.rules is None else row_verifier_of(self.rules, "`SequenceTagger`")
        words, index = learn_features(features)
        rows = read_tags(tags, words.lengths)
        classes = list(tag_space(verifier).members) if verifier else found_classes(rows)
        truth = tag_positions(classes, rows)
        rules = None if verifier is None else TagRules(verifier, X, words.lengths)
        feasible = np.ones(len(rows), dtype=bool) if rules is None else rules.feasible(truth)
        infeasible = np.flatnonzero(~feasible)
        learning = self.when == "learning"
        used = np.flatnonzero(feasible) if learning else np.arange(len(rows))
        if rules is not None and len(infeasible):
            _report_infeasible(rules, truth, infeasible, learning, words.lengths[used].any())
        shape = len(index), len(classes)
        coef, transitions, run = self._train(rules if learning else None, words, truth, shape, used)
        skipped = infeasible if learning else infeasible[:0]
        setup = Setup(self.update, float(self.rho), self.when, fingerprint(words, truth))
        record = infeasible, skipped, run, setup
        self._adopt(FittedState(verifier, classes, index, coef, transitions, *record))
        return self

    def predict(self, features: object, X: object = None) -> list[Any]:
        """The feasible tags that the decoder finds for each sentence.

        Parameters
        ----------
        features, X
            As in `fit`. Features that it did not see are ignored.

        Returns
        -------
        list of lists
            With `on_reject="mark"`, `None` stands for a rejected sentence.

        Raises
        ------
        Rejected
            If a sentence has no feasible tags, or an invalid x.
        NotFitted
            Before `fit`.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger
        >>> features, tags = [[["in"], ["Oslo"]]], [["O", "B"]]
        >>> tagger = SequenceTagger().fit(features, tags)
        >>> tagger.predict([[["Oslo"]]])
        [['B']]
        """
        words, scores, rules = self._scored(features, X)
        shown = self.progress if len(scores) >= _WORDS_FOR_PROGRESS_BAR else bool(self.progress)
        with progress_bar("Tagging", len(words.lengths), shown) as advance:
            tags = self._propose(words, scores, rules, advance)
        found = words.split(np.array(self._classes, dtype=object).take(tags).tolist())
        if rules is not None:
            for row in np.flatnonzero(~rules.feasible(tags)).tolist():
                if self.on_reject == "raise":
                    raise rules.rejection(row)
                found[row] = None
        return found

    def score(self, features: object, tags: object, X: object = None) -> float:
        """The share of words whose tag is right. Those of a rejected sentence are all wrong.

        Parameters
        ----------
        features, tags, X
            As in `fit`.

        Returns
        -------
        float

        Raises
        ------
        DataError
            If a tag is not one that the rules declare. It also raises as `predict` does.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger
        >>> features, tags = [[["in"], ["Oslo"]]], [["O", "B"]]
        >>> tagger = SequenceTagger().fit(features, tags)
        >>> tagger.score(features, tags)
        1.0
        """
        found = self.predict(features := nested_lists("features", features, "words"), X)
        rows = read_tags(tags, np.array(list(map(len, features)), dtype=np.intp))
        if self.verifier_ is None:  # A tag that `fit` never saw is only a wrong one.
            check_kind(rows, self._classes[0])
        else:
            tag_positions(self._classes, rows)
        pairs = chain.from_iterable(map(zip, (row or () for row in found), rows))
        return sum(bool(ours == true) for ours, true in pairs) / sum(map(len, rows))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters, the weights and the rules with their tables to one file.

        Parameters
        ----------
        path : str or path-like
            The file is written whole or not at all.

        Raises
        ------
        NotFitted
            Before `fit`.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger
        >>> features, tags = [[["in"], ["Oslo"]]], [["O", "B"]]
        >>> tagger = SequenceTagger().fit(features, tags)
        >>> tagger.save("places.npz")
        """
        self._check_fitted()
        self._check_parameters()
        arrays = self.coef_, self.transitions_, self.infeasible_, self.skipped_
        model = FittedState(
            self.verifier_, self._classes, self.vocabulary_, *arrays, self.run_, self._setup
        )
        write_model(path, model, {k: v for k, v in self.get_params().items() if k != "rules"})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The tagger that `save` wrote. No code in the file is run, and no other file is read.

        Parameters
        ----------
        path : str or path-like

        Returns
        -------
        SequenceTagger

        Raises
        ------
        DataError
            If the file is damaged, foreign, or from a newer release.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger
        >>> SequenceTagger(epochs=3).fit([[["in"]]], [["O"]]).save("places.npz")
        >>> SequenceTagger.load("places.npz").epochs
        3
        """
        return read_model(path, cls._restored)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments by name, as scikit-learn expects them.

        Parameters
        ----------
        deep : bool, default True
            It changes nothing, as no parameter is an estimator.

        Returns
        -------
        dict

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger
        >>> SequenceTagger().get_params()["epochs"]
        10
        """
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, as scikit-learn does.

        Parameters
        ----------
        **params
            Any of the constructor's arguments. After new `rules`, call `fit` again.

        Returns
        -------
        self

        Raises
        ------
        DataError
            If there is no such parameter.

        Examples
        --------
        >>> from reqlang.learn import SequenceTagger
        >>> SequenceTagger().set_params(decoder="greedy")
        SequenceTagger(decoder='greedy')
        """
        known = self.get_params()
        for name in params:
            if name not in known:
                raise DataError(
                    f"`{type(self).__name__}` has no parameter {named(name)}; "
                    f"it has {listed(map(named, known))}"
                )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        declared = inspect.signature(type(self)).parameters
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(declared[name].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags  # Only scikit-learn calls this.

        return Tags(None, TargetTags(required=True), input_tags=InputTags(two_d_array=False))

    @classmethod
    def _restored(cls, model: FittedState, parameters: dict[str, Any]) -> Self:
        tagger = cls(model.verifier, **parameters)
        tagger._check_parameters()
        tagger._adopt(model)
        return tagger

    def _adopt(self, model: FittedState) -> None:
        self.verifier_, self.vocabulary_, self.run_ = model.verifier, model.vocabulary, model.run
        self._classes, self.classes_ = model.classes, label_array(model.classes)
        self.coef_, self.transitions_ = model.coef, model.transitions
        self.infeasible_, self.skipped_ = model.infeasible, model.skipped
        self._setup, self._fitted_rules = model.setup, self.rules

    def _train(
        self,
        rules: TagRules | None,
        words: WordMatrix,
        truth: Array,
        shape: tuple[int, int],
        used: Array,
    ) -> tuple[Array, Array, Run]:
        max_step = float(self.C) if self.update == "pa" else None
        learner = Learner(words, truth, shape, float(self.rho), max_step)
        shuffler, chooser = map(np.random.default_rng, np.random.SeedSequence(self.seed).spawn(2))
        searching = rules is not None and self.decoder == "viterbi" and rules.needs_search
        trellises = _trellises(None if searching else rules, shape[1], words)
        with progress_bar("Training", self.epochs * len(used), self.progress) as advance:
            for _ in range(self.epochs):
                rows = shuffler.permutation(used)
                if rules is not None and searching:
                    learner.epoch_by_search(trellises, rules.searched, rows, advance)
                else:
                    decoders = choose_decoders(self.decoder, len(rows), self.u, chooser)
                    learner.epoch(trellises, rows, decoders, advance)
        return learner.finish()

    def _propose(
        self,
        words: WordMatrix,
        scores: Array,
        rules: TagRules | None,
        advance: Callable[[int], None],
    ) -> Array:
        """Each word's tag, for the evaluator to check. Where none is feasible it is arbitrary."""
        decoders = self._decoders(self.decoder, len(words.lengths))
        if rules is None or (decoders != VITERBI).any() or not rules.needs_search:
            trellises = _trellises(rules, len(self._classes), words)
            return trellises.decode(decoders, scores, self.transitions_, advance)
        tags = np.zeros(len(scores), dtype=np.intp)
        for row, (table, path) in enumerate(zip(*map(words.split, (scores, tags)), strict=True)):
            with suppress(Rejected):
                path[:] = rules.searched(row, table, self.transitions_)
            advance(1)
        return tags

    def _decoders(self, name: str, sentences: int) -> Array:
        """The decoder of each sentence. `mix` makes the same choices in every call."""
        return choose_decoders(name, sentences, self.u, np.random.default_rng(self.seed))

    def _scored(self, features: object, X: object) -> tuple[WordMatrix, Array, TagRules | None]:
        self._check_fitted()
        self._check_parameters()
        words = encode(features, self.vocabulary_)
        rules = None if self.verifier_ is None else TagRules(self.verifier_, X, words.lengths)
        tags = len(self._classes)
        if np.shape(self.coef_)[1:] != (tags,) or np.shape(self.transitions_) != (tags, tags):
            raise DataError("`coef_` and `transitions_` must have a column for each tag")
        with np.errstate(over="ignore", invalid="ignore"):
            scores = words.scores(self.coef_)
            finite = np.isfinite(np.abs(scores).sum() + np.abs(self.transitions_).sum())
        if not finite:
            raise DataError("the scores are not finite: the weights or the features are too large")
        return words, scores, rules

    def _sentences(self, features: object, X: object = None) -> tuple[WordMatrix, Array, Trellises]:
        """The matrix, its words' scores, and the sentences' feasible tags."""
        words, scores, rules = self._scored(features, X)
        return words, scores, _trellises(rules, len(self._classes), words)

    def _check_fitted(self) -> None:
        if not hasattr(self, "coef_"):
            raise NotFitted("this `SequenceTagger` is not fitted yet: call `fit` first")
        if self.rules != self._fitted_rules:
            raise NotFitted("`rules` has changed since `fit`: call `fit` again to apply them")

    def _check_parameters(self) -> None:
        choice("update", self.update, UPDATES)
        choice("decoder", self.decoder, DECODERS)
        choice("when", self.when, STAGES)
        choice("on_reject", self.on_reject, ("raise", "mark"))
        arguments.positive("C", self.C)
        arguments.count("epochs", self.epochs, 1)
        arguments.count("seed", self.seed, 0)
        if arguments.positive("rho", self.rho) > _LARGEST_RHO:
            raise DataError(f"`rho` must be at most {_LARGEST_RHO:,.0f}, not {self.rho}")
        if not 0 <= arguments.number("u", self.u) <= 1:
            raise DataError(f"`u` must be from 0 to 1, not {self.u}")
        if not isinstance(self.progress, bool | np.bool_ | None):
            raise DataError(f"`progress` is True, False or None, got {given(self.progress)}")


class NotFitted(DataError, AttributeError):
    """A tagger was used before `fit`. The bases are those of scikit-learn's `NotFittedError`.

    Examples
    --------
    >>> from reqlang.learn import NotFitted, SequenceTagger
    >>> try:
    ...     SequenceTagger().predict([])
    ... except NotFitted as error:
    ...     print(error)
    this `SequenceTagger` is not fitted yet: call `fit` first
    """


def _trellises(rules: TagRules | None, tags: int, words: WordMatrix) -> Trellises:
    graphs = free_trellises(tags, words.lengths) if rules is None else rules.trellises
    return Trellises(graphs, words.lengths)


def _report_infeasible(
    rules: TagRules, truth: Array, rows: Array, skipped: bool, any_left: object
) -> None:
    first = f"Sentence {rows[0]}: {rules.fault(int(rows[0]), truth)}"
    if not any_left:
        raise DataError(f"every training sentence breaks the rules. {first}")
    warnings.warn(
        f"the rules refuse {counted(len(rows), 'training sentence')}, "
        f"{'skipped' if skipped else 'used all the same'} and listed in `infeasible_`. {first}",
        stacklevel=3,
    )
