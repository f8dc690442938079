"""On small real tokenizers, steering is compared with the evaluator on every run of tokens."""

import itertools
import json
import math
import os
import random
import unicodedata

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import reqlang
from reqlang.generate import RuleProcessor

SEEDS = int(os.environ.get("REQLANG_GENERATION_SEEDS", "60"))
BUDGET = 4
WORDS = ["a", "b", "ab", "ba", "A", "a b", "b.", "é", "É", "e", " ", "aa", "", "bé"]


def fast(core):
    return PreTrainedTokenizerFast(tokenizer_object=core, eos_token="</s>")


def numbered(names):
    return {name: token for token, name in enumerate(["</s>", *names])}


def byte_level():
    """é is C3 A9, É is C3 89, and the combining acute accent is CC 81."""
    core = Tokenizer(models.BPE(numbered([*"abAe.Ġ", "Ġa", "ba", "Ã", "©", "ī", "Ìģ"]), []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    return fast(core)


def byte_fallback():
    """It drops the text's first space, as SentencePiece does."""
    names = [*"abAe.▁", "▁b", "ab", "<0xC3>", "<0xA9>", "<0x89>"]
    core = Tokenizer(models.BPE(numbered(names), [], byte_fallback=True))
    core.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    return fast(core)


@pytest.fixture(scope="module", params=[byte_level, byte_fallback])
def language(request):
    """A tokenizer, and the text of each run that is whole characters in NFC."""
    tokenizer = request.param()
    runs = [
        run
        for size in range(BUDGET + 1)
        for run in itertools.product(range(1, len(tokenizer)), repeat=size)
    ]
    texts = dict(zip(runs, tokenizer.backend_tokenizer.decode_batch(runs), strict=True))
    normal = {r: t for r, t in texts.items() if unicodedata.is_normalized("NFC", t)}
    return tokenizer, {run: text for run, text in normal.items() if "\ufffd" not in text}


def condition(rng, depth):
    text = rng.choice(["t", "t", "lower(t)"])
    if depth == 0 or rng.random() < 0.2:
        search = rng.choice(["contains", "contains_word", "starts_with", "ends_with"])
        word = json.dumps(rng.choice([w for w in WORDS if w or search != "contains_word"]))
        relation = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return rng.choice(
            [f"{search}({text}, {word})"] * 6
            + [
                f"len(t) {relation} {rng.randint(0, 6)}",
                f"7 - 2 * len(t) {relation} most",
                f"{text} == {word}",
                f"{text} in words",
                f"{search}({text}, maybe)",
                f"({rng.choice(['forall', 'exists'])} w in words: {search}({text}, w))",
                f"count({search}({text}, w) for w in words) {relation} 1",
                "most > 1",
            ]
        )
    a, b, c = (condition(rng, depth - 1) for _ in range(3))
    forms = [f"not {a}", f"{a} and {b}", f"{a} and not {b}", f"{a} or {b}", f"{a} implies {b}"]
    return f"({rng.choice([*forms, f'({a}) iff ({b})', f'if {a} then {b} else {c}'])})"


def random_case(seed):
    rng = random.Random(seed)
    source = "input words: set of text  input most: int  input maybe: optional text  output t: text"
    for number in range(rng.randint(1, 3)):
        source += f"\nrule r{number}: {condition(rng, 2)}"
    x = {"words": rng.sample(WORDS[:-2], 2), "most": rng.randint(0, 3)}
    return source, x | {"maybe": rng.choice([None, "a", "b"])}


def reachable(processor, size, budget=BUDGET):
    """Every run that the processor lets through, as a beam search of unlimited width would."""
    ended, going = set(), [()]
    for _ in range(budget):
        if not going:
            break
        rows = torch.tensor([(1, 2, *run) for run in going])
        allowed = processor(rows, torch.zeros(len(going), size)) > -math.inf
        assert allowed.any(dim=1).all()
        ended |= {going[row] for row in allowed[:, 0].nonzero().flatten().tolist()}
        going = [(*going[row], token + 1) for row, token in allowed[:, 1:].nonzero().tolist()]
    return ended | set(going)


def test_only_feasible_texts_can_be_written_and_nearly_all_of_them(language):
    tokenizer, texts = language
    distinct = sorted(set(texts.values()))
    shares, reasons = [], set()
    for seed in range(SEEDS):
        source, x = random_case(seed)
        rules = reqlang.loads(source)
        passing = set(
            itertools.compress(distinct, rules.check_batch([x] * len(distinct), distinct))
        )
        feasible = {run for run, text in texts.items() if text in passing}
        try:
            processor = RuleProcessor(tokenizer, rules, x, max_new_tokens=BUDGET)
        except reqlang.Rejected as rejection:
            assert not feasible, (source, x)
            reasons.add(rejection.result.reason)
            continue
        written = reachable(processor, len(tokenizer))
        assert written, (source, x)
        assert written <= feasible, (source, x)
        shares.append(len(written) / len(feasible))
    assert reasons == {"infeasible", "no_candidate"}
    assert sum(shares) / len(shares) > 0.9


def test_a_conflict_has_no_text_and_needs_each_of_its_rules():
    tokenizer, conflicts = byte_level(), 0
    texts = ["".join(t) for n in range(5) for t in itertools.product("abAeéÉ .x", repeat=n)]
    for seed in range(1000, 1000 + SEEDS):
        source, x = random_case(seed)
        head, *lines = source.splitlines()

        def conflict_of(chosen, head=head, lines=lines, x=x):
            rules = reqlang.loads("\n".join([head, *chosen]))
            try:
                RuleProcessor(tokenizer, rules, x, max_new_tokens=30)
            except reqlang.Rejected as rejection:
                if rejection.result.reason == "infeasible":
                    assert not rules.check_batch([x] * len(texts), texts).any(), (chosen, x)
                return [lines[int(name[1:])] for name in rejection.result.conflict]
            return []

        conflict = conflict_of(lines)
        conflicts += bool(conflict)
        assert conflict_of(conflict) == conflict
        for rule in conflict:
            assert not conflict_of([other for other in conflict if other != rule])
    assert conflicts > 5


def texts_of(rules, budget=BUDGET, tokenizer=None):
    tokenizer = tokenizer or byte_level()
    processor = RuleProcessor(
        tokenizer, reqlang.loads(f"output t: text {rules}"), max_new_tokens=budget
    )
    return {tokenizer.decode(list(run)) for run in reachable(processor, len(tokenizer), budget)}


def test_one_token_may_serve_two_words():
    assert texts_of('rule r: contains(t, "a") and contains(t, "b")', budget=1) == {"ba"}


def test_an_accent_cannot_make_a_banned_word_or_unmake_a_required_one():
    found = texts_of('rule r: contains(t, "e") and not contains(t, "é")', budget=2)
    assert "ea" in found
    assert "e\u0301" not in found


def test_a_word_that_is_counted_twice_counts_twice():
    found = texts_of('rule r: count(contains(t, "a"), contains(t, "a"), contains(t, "b")) >= 2', 1)
    assert found == {"a", " a", "ba"}


def test_deeply_nested_rules_are_read_in_time():
    nested = 'contains(t, "a")'
    for _ in range(30):
        nested = f'(({nested}) iff contains(t, "b"))'
    assert "a" in texts_of(f"rule r: {nested}", budget=1)


def test_many_words_need_room_for_their_letters_and_the_gaps():
    words = ["".join(letters) for letters in itertools.product("ab", repeat=4)]
    source = """input words: set of text  input most: int  output t: text
        rule each: forall w in words: contains_word(t, w)  rule short: len(t) <= most"""
    rules, tokenizer = reqlang.loads(source), byte_level()
    processor = RuleProcessor(tokenizer, rules, {"words": words, "most": 79}, max_new_tokens=99)
    assert processor(torch.tensor([[1]]), torch.zeros(1, len(tokenizer))).isfinite().any()
    with pytest.raises(reqlang.Rejected, match="`each`, `short` together"):
        RuleProcessor(tokenizer, rules, {"words": words, "most": 78}, max_new_tokens=99)
