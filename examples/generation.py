"""Steer a small language model to use three words and avoid three others."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import reqlang
from reqlang.generate import generate

NAME = "distilbert/distilgpt2"
model, tokenizer = AutoModelForCausalLM.from_pretrained(NAME), AutoTokenizer.from_pretrained(NAME)
rules = reqlang.load(Path(__file__).with_name("story.req"))
prompt = "On the first day of the holidays,"
x = {"keywords": {"dog", "beach", "storm"}, "banned": {"i", "we", "very"}}
torch.manual_seed(0)

tokens = tokenizer(prompt, return_tensors="pt")
output = model.generate(**tokens, max_new_tokens=32, pad_token_id=tokenizer.eos_token_id)
plain = tokenizer.decode(output[0, tokens.input_ids.shape[1] :], skip_special_tokens=True)
print(f"Plain: {plain!r}\n  breaks {', '.join(rules.check(x, plain).violated)}\n")

for mode, options in [
    ("Greedy", {"no_repeat_ngram_size": 2}),  # Or so small a model repeats itself.
    ("Sampled", {"do_sample": True}),
    ("Beams", {"num_beams": 4, "no_repeat_ngram_size": 2}),
]:
    result = generate(model, tokenizer, prompt, rules, x, max_new_tokens=32, **options)
    print(f"{mode}: {result.y!r}")

print("\nWith two tokens:")
print(generate(model, tokenizer, prompt, rules, x, max_new_tokens=2, on_reject="mark"))
