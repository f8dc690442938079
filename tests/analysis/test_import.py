import itertools
import random
from fractions import Fraction

import pytest
from click.testing import CliRunner
from pysat.formula import CNF

import reqlang
from reqlang.analysis.formats.importing import import_rules
from reqlang.cli import main
from reqlang_grammar import Source, format_source

DIMACS = "c A comment.\np cnf 4 4\n1 -2 0 \n-1\n-3 0 2 3\nc More :- here.\n4 0\n1 -2 0\n%\n0\n"
HORN = "1.0 0 :- 1\nn2 :- 0 n3\n0.5 3 :-"
CLAUSES = "y_0 or not y_1\n\nnot y_2 or not y_0\ny_0 or not y_1\nnot y_3"
LINEAR = "ordering y_3 y_0 y_1\n-y_0 + 3y_1 > 0\nneg y_0 - 0.5y_3 >= -2 or y_10 >= 1e-3"
AWKWARD = [
    *["y", "rule", "output", "in", "true", "count", "int", "optional", "clause_1", "line_2"],
    *[
        "7",
        "2024-01-31",
        "red light",
        "`",
        'a"} rule x: false #',
        "\\u0041",
        "'",
        "é",
        "می\u200cشود",
    ],
]


@pytest.fixture
def imported(tmp_path):
    def imported(content, dialect=None, names=None):
        path, listing = tmp_path / "rules.txt", tmp_path / "names.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        listing.write_bytes((names or "").encode())
        return import_rules(path, dialect, names and listing)

    return imported


def feasible(text):
    return set(reqlang.loads(text).feasible(None))


def models(size, clauses):
    return {
        frozenset(f"y_{k}" for k in range(size) if bits[k])
        for bits in itertools.product([False, True], repeat=size)
        if all(any(bits[abs(n) - 1] == (n > 0) for n in clause) for clause in clauses)
    }


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            DIMACS,
            """output y: set of {y_0, y_1, y_2, y_3}

rule clause_1: y_1 in y implies y_0 in y
rule clause_2: y_0 in y implies y_2 not in y
rule clause_3: y_1 in y or y_2 in y or y_3 in y
rule clause_4: y_1 in y implies y_0 in y
""",
        ),
        (
            HORN,
            """output y: set of {y_0, y_1, y_2, y_3}

rule line_1: y_1 in y implies y_0 in y
rule line_2: y_0 in y and y_3 not in y implies y_2 not in y
rule line_3: y_3 in y
""",
        ),
        (
            CLAUSES,
            """output y: set of {y_0, y_1, y_2, y_3}

rule line_1: y_1 in y implies y_0 in y
rule line_3: y_2 in y implies y_0 not in y
rule line_4: y_1 in y implies y_0 in y
rule line_5: y_3 not in y
""",
        ),
        (
            LINEAR,
            """output y_0, y_1, y_3, y_10: real

rule line_2: -y_0 + 3 * y_1 > 0
rule line_3: y_0 - 0.5 * y_3 < -2 or y_10 >= 1e-3
""",
        ),
    ],
    ids=["dimacs", "horn", "clauses", "linear"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_each_format_is_detected_however_it_was_saved(
    imported, content, expected, encoding, ending
):
    text = imported(content.replace("\n", ending).encode(encoding))
    assert text == "# Imported from rules.txt.\n" + expected


@pytest.mark.parametrize("seed", range(25))
def test_clauses_keep_their_models_in_every_format(imported, seed):
    rng, size = random.Random(seed), 6
    literals = [sign * number for number in range(1, size + 1) for sign in (1, -1)]
    clauses = [rng.choices(literals, k=rng.choice([1, 2, 3, 3, 12])) for _ in range(5)]
    clauses.append([size, -size])

    def horn(number):
        return f"{'n' * (number < 0)}{abs(number) - 1}"

    files = [
        CNF(from_clauses=clauses).to_dimacs(),
        "\n".join(" or ".join(f"{'not ' * (n < 0)}y_{abs(n) - 1}" for n in c) for c in clauses),
        "\n".join(f"c {horn(c[0])} :- {' '.join(horn(-n) for n in c[1:])}" for c in clauses),
    ]
    for content in files:
        text = imported(content)
        assert feasible(text) == models(size, clauses)
        assert len(reqlang.loads(text).program.rules) == len(clauses)


@pytest.mark.parametrize("seed", range(15))
def test_inequalities_keep_their_meaning(imported, seed):
    rng = random.Random(seed)
    choices = [
        (
            rng.random() < 0.5,
            [(rng.choice("+-"), rng.choice(["", "2", "0.5", "03", ".5", "1e0"]), k) for k in "010"],
            rng.choice([">", ">="]),
            rng.choice(["0", "-1", "+2", "1."]),
        )
        for _ in range(rng.randint(1, 2))
    ]
    line = " or ".join(
        f"{'neg ' * neg}{' '.join(f'{s} {f}y_{k}' for s, f, k in terms)} {relation} {bound}"
        for neg, terms, relation, bound in choices
    )
    rules = reqlang.loads(imported(line))
    for y in itertools.product(range(-3, 4), repeat=2):
        truths = []
        for neg, terms, relation, bound in choices:
            gap = sum(Fraction(s + (f or "1")) * y[int(k)] for s, f, k in terms) - Fraction(bound)
            truths.append((gap > 0 or (gap == 0 and relation == ">=")) != neg)
        assert bool(rules.check(None, {"y_0": y[0], "y_1": y[1]})) == any(truths), (line, y)


@pytest.mark.parametrize("size", [1, 5, 6, 7, 8, 9, 30])
def test_what_is_written_is_in_the_standard_layout(imported, size):
    numbers = range(1, size + 1)
    clause = " ".join(str(-n if n % 2 else n) for n in numbers)
    terms = " ".join(f"- 0.5y_{n}" for n in numbers)
    for content, names in [
        (f"p cnf {size} 2\n{clause} 0 0", None),
        (f"p cnf {size} 0", None),
        (f"p cnf {size} 1\n{clause} 0", "\n".join(f"red light {n}" for n in numbers)),
        (f"{terms} > -1 or neg y_0 >= 1e-3", None),
    ]:
        text = imported(content, names=names)
        assert format_source(Source("", text)) == text


def test_empty_clauses_and_unused_variables(imported):
    assert feasible(imported("p cnf 2 1\n0\n")) == set()
    assert feasible(imported("p cnf 3 0\n")) == models(3, [])
    assert reqlang.loads(imported("p cnf 0 0\n")).check(None)
    assert not reqlang.loads(imported("p cnf 0 1\n0\n\x1a")).check(None)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("p cnf 2 1\n\n1 x 0", 3, 'got "x"'),
        ("p cnf 2 1\n1 -3 0", 2, "header's 2 variables"),
        ("p cnf 2 1\n1 -0", 2, 'got "-0"'),
        ("p cnf 2 1\n١ 0", 2, "expected a literal"),
        ("p cnf 2 1\n1 2\nc end", 2, "no closing `0`"),
        ("c\np cnf 2 2\n1 0", 2, "promises 2 clauses, but the file has 1"),
        ("p cnf 2 1\n1 0\n2 0", 3, "only 1 clause"),
        ("p cnf 2 1\n1 0\n%\n2 0", 4, "after the closing `%`"),
        ("1 -2 0", 1, "expected the header"),
        ("p wcnf 2 1 9\n9 1 0", 1, "expected the header"),
        (f"p cnf {10**12} 1\n1 0", 1, "limit of 500,000 variables"),
        ("p cnf 1 100001\n1 0", 1, "limit of 100,000 rules"),
        (f"p cnf 1 1\n{'9' * 5000} 0", 2, "header's 1 variable"),
        (f"y_0\ny_{'9' * 5000}", 2, "limit of 500,000 variables"),
        ("y_0 or y_1\ny_0 or", 2, "got nothing"),
        ("y_0 and y_1", 1, "expected a literal"),
        ("y_0\ny_1 \x1b[2J", 2, r"\u001b[2J"),
        ("0 :- 1\n:- 1", 2, "one literal before"),
        ("0 :- 1\n0 :- 1 :- 2", 2, 'got ":-"'),
        ("ordering y_0 x", 1, "expected a variable"),
        ("ordering y_0\ny_0 <= 1", 2, "`>=` or `>`"),
        ("ordering y_0\ny_0 y_1 > 1", 2, "expected a term"),
        ("ordering y_0\ny_0 + 1 > 1", 2, "expected a term"),
        ("ordering y_0\n> 1", 2, "expected a term"),
        ("ordering y_0\ny_0 > y_1", 2, "expected a number"),
        ("ordering y_0\ny_0 > 1,5", 2, "expected a number"),
        ("ordering y_0\ny_0 > nan", 2, "expected a number"),
        ("ordering y_0\ny_0 > 1e99999999999", 2, "400 digits"),
        ("ordering y_0\n1e-99999999999y_0 > 1", 2, "400 digits"),
        (f"ordering y_0\n{'1' * 401}y_0 > 1", 2, "400 digits"),
        (b"y_0\ny_1 \xc3\xa9 \xff", 2, "not valid UTF-8"),
        (b"y_0\ny_1 \xff", 2, 'got "y_1 ÿ"'),  # Windows-1252.
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_malformed_line_is_reported_with_its_number(imported, content, line, cause):
    with pytest.raises(reqlang.DataError, match=f"rules.txt, line {line}: ") as caught:
        imported(content)
    assert cause in str(caught.value)
    assert str(caught.value).isprintable()


def test_a_damaged_file_is_refused_or_loads(imported):
    rng, outcomes = random.Random(0), set()
    for _ in range(600):
        characters = list(rng.choice([DIMACS, HORN, CLAUSES, LINEAR]))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(characters))
            characters[at : at + rng.randint(0, 2)] = rng.choice("019 -+.e*_yn>=\n\0%")
        try:
            text = imported("".join(characters))
        except reqlang.DataError:
            outcomes.add("refused")
        else:
            outcomes.add(type(reqlang.loads(text)))
    assert outcomes == {"refused", reqlang.Verifier}


def test_rules_too_large_to_load_are_refused(imported):
    with pytest.raises(reqlang.DataError, match="more than the limit of 10 MB"):
        imported("p cnf 1 1\n" + "1 " * 200 + "0", names="n" * 100_000)
    with pytest.raises(reqlang.DataError, match="larger than the limit of 10 MB"):
        imported(b" " * (11 << 20))


@pytest.mark.parametrize("name", [*AWKWARD, "a\x1b[2Jb\u2028c"])
def test_a_label_stays_text(imported, name):
    text = imported("p cnf 2 2\n1 0\n-1 -2 0", names=f"\ufeff{name}\r\nother\r\n\r\n")
    assert feasible(text) == {frozenset([name])}
    assert "\x1b" not in text


@pytest.mark.parametrize("name", AWKWARD)
def test_an_outputs_name_stays_text(imported, name):
    rules = reqlang.loads(imported("ordering y_0 y_1\ny_0 - y_1 > 0", names=f"{name}\nother"))
    assert rules.check(None, {name: 1, "other": 0})
    assert rules.check(None, {name: 0, "other": 1}).violated == ("line_2",)


def test_names_may_add_labels_that_pishields_rules_leave_out(imported):
    assert feasible(imported("y_0", names="a\nb")) == {frozenset("a"), frozenset("ab")}


@pytest.mark.parametrize(
    ("content", "names", "cause"),
    [
        ("p cnf 2 0", "a", "has 1 name, one to a line, but the rules have 2 variables"),
        ("p cnf 2 0", "a\nb\nc", "has 3 names"),
        ("y_5 > 0", "a\nb", "the rules have 6 variables"),
        ("p cnf 2 0", "a\n\nb", "line 2: this line is blank"),
        ("p cnf 2 0", "é\ne\u0301", 'line 2: "é" is on line 1 too'),
        ("y_0 > 0", "a\x1bb", "line 1: .* without control characters"),
        ("p cnf 2 0", " ", "is empty"),
    ],
)
def test_names_that_do_not_fit_are_refused(imported, content, names, cause):
    with pytest.raises(reqlang.DataError, match=f"names.txt.*{cause}"):
        imported(content, names=names)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cnf").write_text("p cnf 2 1\n-1 2 0\n")
    (tmp_path / "names").write_text("cat\nanimal\n")
    done = CliRunner().invoke(main, ["import", "a.cnf", "--names", "names"])
    assert done.exit_code == 0
    assert done.stdout.endswith("rule clause_1: cat in y implies animal in y\n")
    for words, cause in [
        (["a.cnf", "--from", "pishield"], "a.cnf, line 1: expected a literal"),
        (["absent"], "absent cannot be read"),
        (["."], ". cannot be read"),
    ]:
        done = CliRunner().invoke(main, ["import", *words])
        assert (done.exit_code, done.stdout) == (2, "")
        assert done.stderr.startswith(f"error: {cause}")
