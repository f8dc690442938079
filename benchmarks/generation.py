"""Steered generation against plain `generate`: feasible texts, time, perplexity and placement."""

from __future__ import annotations

import argparse
import math
import random
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import reqlang
from reqlang.generate import generate

TOKENS, TRIES, TARGET = 32, 16, 1.2
MODELS = {
    "distilgpt2": (transformers.AutoModelForCausalLM, "distilbert/distilgpt2"),
    "t5-small": (transformers.AutoModelForSeq2SeqLM, "google-t5/t5-small"),
}
MODES = {"greedy": {}, "sampling": {"do_sample": True}, "4 beams": {"num_beams": 4}}
WHO = ["The teacher", "My neighbour", "A young doctor", "Our captain", "The old farmer", "She"]
DID = ["walked into", "wrote about", "dreamed of", "came back from", "never liked", "looked at"]
WHERE = ["the city", "the kitchen", "the market", "the station", "the forest", "the office"]
KEYWORDS = """apple bicycle bridge candle castle coffee dog dragon engine garden guitar island
    lantern letter mirror money mountain music ocean pencil river rocket saxophone secret storm
    telescope tiger umbrella violin volcano window winter dance whisper juggle climb""".split()  # noqa: SIM905
COMMON = "a and but for had he her his in is it not of said she that the to was with".split()  # noqa: SIM905


def workload(count: int) -> list[tuple[str, dict[str, list[str]]]]:
    rng = random.Random(0)
    return [
        (
            " ".join(map(rng.choice, (WHO, DID, WHERE))),
            {"keywords": rng.sample(KEYWORDS, 3), "banned": rng.sample(COMMON, 5)},
        )
        for _ in range(count)
    ]


def obeys(text: str, x: dict[str, list[str]]) -> bool:
    """Checked without reqlang."""
    words = set(re.findall(r"[^\W_]+", text))
    return words >= set(x["keywords"]) and not {w.lower() for w in words} & set(x["banned"])


@dataclass
class Run:
    texts: list[str] = field(default_factory=list)
    tokens: list[list[int]] = field(default_factory=list)  # With the prompt, as they were written.
    seconds: float = 0
    steps: int = 0


class Model:
    def __init__(self, name: str) -> None:
        kind, path = MODELS[name]
        self.model = kind.from_pretrained(path)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(path)
        self.causal = not self.model.config.is_encoder_decoder
        self.steps = 0
        self.model.register_forward_pre_hook(self._count)
        self._generate, self.model.generate = self.model.generate, self._record

    def _record(self, **options: Any) -> torch.Tensor:
        """Tokenising a text afresh can give tokens that the model finds far less likely."""
        self._output = self._generate(**options)
        return self._output

    def _count(self, *_: object) -> None:
        self.steps += 1

    def plain(self, prompt: str, **options: Any) -> list[str]:
        tokens = self.tokenizer(prompt, return_tensors="pt")
        pad = {"pad_token_id": self.tokenizer.eos_token_id} if self.causal else {}
        output = self.model.generate(**tokens, max_new_tokens=TOKENS, **pad, **options)
        start = tokens.input_ids.shape[1] if self.causal else 1
        return self.tokenizer.batch_decode(output[:, start:], skip_special_tokens=True)

    def time(self, run: Run, write: Callable[[], str]) -> None:
        steps, start = self.steps, time.perf_counter()
        run.texts.append(write())
        run.seconds += time.perf_counter() - start
        run.steps += self.steps - steps
        run.tokens.append(self._output[0].tolist())

    @torch.no_grad()
    def perplexity(self, prompts: list[str], run: Run) -> float:
        """Of all the new tokens together, under the model itself."""
        loss = count = 0
        for prompt, written in zip(prompts, run.tokens, strict=True):
            given = self.tokenizer.encode(prompt)
            new = written[len(given) if self.causal else 1 :]
            tokens = written if self.causal else given
            labels = [-100] * len(given) * self.causal + new
            output = self.model(torch.tensor([tokens]), labels=torch.tensor([labels]))
            loss, count = loss + output.loss.item() * len(new), count + len(new)
        return math.exp(loss / count)

    def quarters(self, texts: list[str], xs: list[dict[str, list[str]]]) -> str:
        """The share of keywords that first appear in each quarter of the budget."""
        places = [
            len(self.tokenizer.tokenize(text[: found.start()].rstrip()))
            for text, x in zip(texts, xs, strict=True)
            for word in x["keywords"]
            if (found := re.search(rf"(?<![^\W_]){word}(?![^\W_])", text))
        ]
        counts = np.bincount(np.minimum(np.array(places) * 4 // TOKENS, 3), minlength=4)
        return " / ".join(f"{100 * count / len(places):.0f}" for count in counts)


def race(model: Model, cases: list[Any], options: dict[str, Any]) -> tuple[Run, Run]:
    """The two take turns on each prompt, after one that is not counted."""
    rules = reqlang.load(Path(__file__).parents[1] / "examples" / "story.req")

    def steered(prompt: str, x: object) -> str:
        arguments = model.model, model.tokenizer, prompt, rules, x
        made = generate(*arguments, max_new_tokens=TOKENS, tries=1, on_reject="mark", **options)
        return made.y or ""

    torch.manual_seed(0)
    ours, theirs = Run(), Run()
    steered("Hello", {"keywords": ["world"], "banned": []})
    model.plain("Hello", **options)
    for prompt, x in cases:
        model.time(ours, lambda: steered(prompt, x))  # noqa: B023
        model.time(theirs, lambda: model.plain(prompt, **options)[0])  # noqa: B023
    return ours, theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=100)
    parser.add_argument("--model", choices=MODELS, default="distilgpt2")
    parser.add_argument("--only", choices=[*MODES, "chance"], nargs="+", default=[*MODES, "chance"])
    arguments = parser.parse_args()
    model, cases = Model(arguments.model), workload(arguments.prompts)
    prompts, xs = map(list, zip(*cases, strict=True))
    speed = ["| Work | reqlang | Peer | Peer's time | Ratio | Target | |", "| --- " * 7 + "|"]
    quality = [
        "| Work | Feasible | Perplexity | Plain | Keywords by quarter, % |",
        "| --- " * 5 + "|",
    ]
    all_met = True
    for mode in filter(arguments.only.__contains__, MODES):
        runs = race(model, cases, MODES[mode])
        work, texts = f"{arguments.model}, {mode}", runs[0].texts
        feasible = sum(map(obeys, texts, xs))
        ours, theirs = (1e3 * run.seconds / run.steps for run in runs)
        met = feasible == len(cases) and ours <= TARGET * theirs
        all_met &= met
        speed.append(
            f"| {work}, for each token | {ours:.1f} ms | plain `generate` | {theirs:.1f} ms "
            f"| {ours / theirs:.2f}× the time | at most {TARGET} | {'met' if met else 'missed'} |"
        )
        steered, plain = (model.perplexity(prompts, run) for run in runs)
        quality.append(
            f"| {work} | {feasible} of {len(cases)} | {steered:.1f} | {plain:.1f} "
            f"| {model.quarters(texts, xs)} |"
        )
    print(*speed, "", *quality, sep="\n", flush=True)
    if "chance" in arguments.only:
        torch.manual_seed(0)
        lucky = sum(
            any(
                obeys(text, x)
                for text in model.plain(p, do_sample=True, num_return_sequences=TRIES)
            )
            for p, x in cases
        )
        print(f"\nPlain sampling with {TRIES} tries gets {lucky} of {len(cases)} right.")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
