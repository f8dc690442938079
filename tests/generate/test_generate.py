"""Real models, checked by plain Python."""

import copy
import math
import pickle
import re

import pandas as pd
import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    ByT5Tokenizer,
    GenerationConfig,
    GPT2Config,
    GPT2LMHeadModel,
    SuppressTokensLogitsProcessor,
)

import reqlang
from reqlang.generate import RuleProcessor, generate

KEYWORDS = reqlang.loads("""
    input need, ban: set of text
    output reply: text
    rule needed: forall k in need: contains_word(reply, k)
    rule banned: forall k in ban: not contains_word(lower(reply), k)
""")
X = {"need": ["violin", "harbour", "Tuesday"], "ban": ["the", "a", "and", "der", "die"]}
PROMPTS = ["translate English to German: The house is very small.", "Once"]
MODES = {
    "greedy": {},
    "sampling": {"do_sample": True},
    "beams": {"num_beams": 3},
    "beam sampling": {"num_beams": 3, "do_sample": True},
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def words(text):
    return set(re.findall(r"[^\W_]+", text))


def obeys(text, x=X):
    return set(x["need"]) <= words(text) and not set(x["ban"]) & words(text.lower())


def about(rules):
    return reqlang.loads(f"output t: text {rules}")


def plain(model, tokenizer, prompt, **options):
    tokens = tokenizer(prompt, return_tensors="pt")
    output = model.generate(**tokens, pad_token_id=tokenizer.eos_token_id, **options)
    return tokenizer.decode(output[0, tokens.input_ids.shape[1] :], skip_special_tokens=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["gpt", "t5"])
def test_the_first_text_obeys_in_every_mode(request, kind, mode):
    pair = request.getfixturevalue(kind)
    results = generate(*pair, PROMPTS, KEYWORDS, X, max_new_tokens=12, tries=1, **MODES[mode])
    assert [(r.status, r.queries, obeys(r.y)) for r in results] == [("kept", 1, True)] * 2


@pytest.mark.parametrize(
    "options",
    [
        *MODES.values(),
        {"no_repeat_ngram_size": 1},
        {"forced_eos_token_id": 50256},
        {"min_new_tokens": 3, "repetition_penalty": 2.0},
        {"prompt_lookup_num_tokens": 3},
        {"generation_config": GenerationConfig(num_beams=2), "return_dict_in_generate": True},
        {"logits_processor": [SuppressTokensLogitsProcessor(list(range(1000, 50257)))]},
    ],
    ids=lambda options: ",".join(options),
)
def test_the_words_fit_a_budget_with_nothing_to_spare(gpt, options):
    prompt = "On Tuesday a violin, on Tuesday a violin, on Tuesday"
    result = generate(*gpt, prompt, KEYWORDS, X, max_new_tokens=3, tries=1, **options)
    assert sorted(result.y.split()) == sorted(X["need"])


def test_the_prompt_never_counts(gpt):
    x = {"need": ["violin"], "ban": ["cello"]}
    assert obeys(generate(*gpt, "A cello and a violin", KEYWORDS, x, max_new_tokens=4).y, x)


def test_encouragement_brings_words_in_before_the_end(gpt):
    def early_words(**options):
        prompts = ["Last summer we", "The mayor said", "It was a cold night"]
        results = generate(*gpt, prompts, KEYWORDS, X, max_new_tokens=32, **options)
        starts = [gpt[1].decode(gpt[1].encode(result.y)[:26]) for result in results]
        return sum(len(words(start) & set(X["need"])) for start in starts)

    assert early_words(encouragement=0) <= 2
    assert early_words() >= 6


def test_a_feasible_text_is_not_changed(gpt):
    own = plain(*gpt, "The weather today is", max_new_tokens=12)
    x = {"need": [re.findall(r"\w+", own)[3]], "ban": ["violin"]}
    options = {"max_new_tokens": 12, "encouragement": 0}
    assert generate(*gpt, "The weather today is", KEYWORDS, x, **options).y == own


def test_no_other_tokenisation_gets_a_banned_word_through(gpt):
    tokenizer = gpt[1]
    for pieces in (["Ġst", "up", "id"], ["ĠS", "T", "U", "P", "ID"], ["s", "tu", "pid"]):
        processor = RuleProcessor(
            tokenizer, KEYWORDS, {"need": [], "ban": ["stupid"]}, max_new_tokens=9
        )
        tokens = [100, *tokenizer.convert_tokens_to_ids(pieces)]
        for size in range(1, len(tokens) + 1):
            scores = processor(torch.tensor([tokens[:size]]), torch.zeros(1, len(tokenizer)))[0]
        ending, stop, suffix = tokenizer.convert_tokens_to_ids(["<|endoftext|>", ".", "ity"])
        assert scores[ending] == scores[stop] == -math.inf < scores[suffix]


@pytest.mark.parametrize("mode", ["greedy", "sampling", "beams"])
def test_words_in_other_scripts_are_written_in_bytes(gpt, mode):
    need = ["東京", "नमस्ते", "🙂"]
    text = generate(
        *gpt,
        "He said",
        KEYWORDS,
        {"need": need, "ban": []},
        max_new_tokens=24,
        tries=1,
        **MODES[mode],
    ).y
    assert all(word in text for word in need)
    assert "\ufffd" not in text


@pytest.mark.parametrize("kind", ["gpt", "t5"])
def test_start_end_and_exact_length(request, kind):
    rules = about("""rule r: starts_with(t, "Dear") and ends_with(t, "!") and len(t) == 50
        and (contains(lower(t), "paris") or contains(t, "Rome")) and not contains(t, "paris")""")
    text = generate(*request.getfixturevalue(kind), PROMPTS[0], rules, max_new_tokens=16, tries=1).y
    assert re.fullmatch(r"Dear.{45}!", text, re.S)
    assert "paris" in text.lower() or "Rome" in text
    assert "paris" not in text


def test_each_prompt_has_its_own_x_and_padding_changes_nothing(gpt):
    frame = pd.DataFrame({"need": [["piano"], ["tiger"], None], "ban": [[], ["the"], []]})
    prompts = ["I", "When we came to the end of the road", "No"]
    results = generate(*gpt, prompts, KEYWORDS, frame, max_new_tokens=8, on_reject="mark")
    assert results[2].reason == "invalid_input"
    for row in (0, 1):
        alone = generate(*gpt, prompts[row], KEYWORDS, frame.iloc[row], max_new_tokens=8)
        assert results[row].y == alone.y
        assert obeys(alone.y, frame.iloc[row])


def test_a_rule_that_cannot_steer_takes_further_tries(gpt):
    own = plain(*gpt, "I think", max_new_tokens=5)
    rules = about(f"rule parity: len(t) % 2 != {len(own) % 2}")
    result = generate(*gpt, "I think", rules, max_new_tokens=5)
    assert (result.status, result.proposed, result.violated) == ("repaired", own, ("parity",))
    assert len(result.y) % 2 != len(own) % 2
    never = about("rule odd: len(t) % 2 == 2")
    result = generate(*gpt, "I think", never, max_new_tokens=5, tries=6, on_reject="mark")
    assert (result.y, result.reason, result.queries) == (None, "no_candidate", 6)
    assert "`tries` is 6" in str(result)


def test_a_text_that_is_stopped_early_does_not_leave(gpt):
    with pytest.raises(reqlang.Rejected, match="needed"):
        generate(*gpt, "Hi", KEYWORDS, X, max_new_tokens=20, max_time=0.0, tries=2)


def test_a_stop_string_ends_each_row_and_padding_adds_nothing(gpt):
    prompts = ["Thank you very", "Once upon a"]
    options = {"max_new_tokens": 6, "stop_strings": [" much"]}
    own = [plain(*gpt, prompt, max_new_tokens=6) for prompt in prompts]
    results = generate(*gpt, prompts, about("rule r: len(t) > 0"), pad_token_id=0, **options)
    assert re.match(" much.", own[0])
    assert [result.y for result in results] == [" much", own[1]]


@pytest.mark.parametrize("option", ["assistant_model", "prompt_lookup_num_tokens"])
def test_drafts_change_no_text_of_a_batch(gpt, option):
    arguments = (*gpt, ["a violin, a violin, a", "So"], KEYWORDS, X)
    drafts = {option: gpt[0] if option == "assistant_model" else 3}
    drafted = generate(*arguments, max_new_tokens=5, tries=1, **drafts)
    assert drafted == generate(*arguments, max_new_tokens=5, tries=1)


def test_further_tries_sample_after_a_temperature_of_0(gpt):
    own = plain(*gpt, "Thank you", max_new_tokens=2)
    rules = about(f"rule parity: len(t) % 2 != {len(own) % 2}")
    result = generate(*gpt, "Thank you", rules, max_new_tokens=2, do_sample=False, temperature=0)
    assert (result.proposed, len(result.y) % 2) == (own, 1 - len(own) % 2)


def test_the_model_chooses_among_fixed_answers_whatever_their_lengths(t5):
    prompt = "translate English to German: The house is very small."
    rules = about('rule r: t in {"Die", "Das Haus ist sehr klein."}')
    assert generate(*t5, prompt, rules).y == "Das Haus ist sehr klein."


def test_a_length_far_beyond_the_budget_is_blamed_on_the_budget(t5):
    result = generate(*t5, "Hi", about("rule r: len(t) >= 500000"), on_reject="mark")
    assert result.reason == "no_candidate"
    assert "is 20, and the rules ask for at least 500,000 characters" in str(result)


def test_the_budget_may_fill_the_models_positions_and_no_more(gpt):
    config = GPT2Config(n_positions=8, n_embd=4, n_layer=1, n_head=1)
    arguments = (GPT2LMHeadModel(config).eval(), gpt[1], ["Hi", " word" * 5], KEYWORDS, X)
    assert all(obeys(result.y) for result in generate(*arguments, max_new_tokens=4))
    with pytest.raises(reqlang.DataError, match=r"prompt 1 takes 5, so .* can be 4 and not 5"):
        generate(*arguments, max_new_tokens=5)


def tiny(kind, **settings):
    config = AutoConfig.for_model(kind, vocab_size=len(BYTES), **settings)
    maker = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    return maker.from_config(config).eval()


BYTES = ByT5Tokenizer()
DOG = about('rule r: contains(t, "dog")')
ONE_LAYER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
BOTH_SIDES = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}


@pytest.mark.parametrize(
    ("kind", "settings", "most"),
    [
        ("mpt", {**ONE_LAYER, "max_seq_len": 8}, 6),
        ("led", {**BOTH_SIDES, "attention_window": 4, "max_decoder_position_embeddings": 8}, 8),
    ],
)
def test_a_limit_under_another_name_is_known(kind, settings, most):
    arguments = (tiny(kind, **settings), BYTES, "Hi", DOG)
    assert "dog" in generate(*arguments, max_new_tokens=most, min_new_tokens=most).y
    with pytest.raises(reqlang.DataError, match=f"can be {most} and not {most + 1}"):
        generate(*arguments, max_new_tokens=most + 1)


@pytest.mark.parametrize(("kind", "settings"), [("xglm", ONE_LAYER), ("m2m_100", BOTH_SIDES)])
def test_positions_that_grow_set_no_limit(kind, settings):
    model = tiny(kind, max_position_embeddings=8, **settings)
    assert "dog" in generate(model, BYTES, "A long prompt", DOG, max_new_tokens=20).y


def test_early_exit_takes_the_prompts_one_at_a_time():
    model = tiny("llama", **ONE_LAYER | {"num_hidden_layers": 2, "intermediate_size": 16})
    arguments = (model, BYTES, ["Hi", "Ho"], DOG)
    texts = [result.y for result in generate(*arguments, max_new_tokens=9, assistant_early_exit=1)]
    assert texts == [result.y for result in generate(*arguments, max_new_tokens=9)]
    assert all("dog" in text for text in texts)


def test_a_processor_pickles_before_and_after_use(gpt):
    model, tokenizer = gpt
    tokens = tokenizer("Once", return_tensors="pt")

    def written(processor):
        output = model.generate(**tokens, max_new_tokens=9, logits_processor=[processor])
        return processor.decode(output)

    processor = RuleProcessor(tokenizer, KEYWORDS, X, max_new_tokens=9)
    fresh, [text] = pickle.dumps(processor), written(processor)
    assert obeys(text)
    assert written(pickle.loads(fresh)) == written(pickle.loads(pickle.dumps(processor))) == [text]


def test_a_pad_token_that_the_model_lacks_is_not_used(gpt):
    tokenizer = copy.deepcopy(gpt[1])
    tokenizer.add_special_tokens({"pad_token": "[PAD]"})
    results = generate(gpt[0], tokenizer, PROMPTS, KEYWORDS, X, max_new_tokens=3)
    assert [obeys(result.y) for result in results] == [True, True]


@pytest.mark.parametrize(
    ("x", "budget", "reason", "message"),
    [
        (X, 2, "no_candidate", "`max_new_tokens` is 2, and the shortest .* takes 3 tokens"),
        ({"need": ["New York"], "ban": ["york"]}, 9, "infeasible", "`needed`, `banned` together"),
        ({"need": [*"bcdefghijklm", "x y"], "ban": ["y"]}, 99, "infeasible", "`banned` together"),
        ({"need": ["東京"], "ban": []}, 9, "no_candidate", 'cannot write "東京"'),
        ({"need": 3, "ban": []}, 9, "invalid_input", "`need`"),
    ],
)
def test_what_cannot_be_done_is_rejected_before_the_model_runs(t5, x, budget, reason, message):
    calls = []
    with t5[0].register_forward_pre_hook(lambda *_: calls.append(1)):
        xs = [{"need": [], "ban": []}, x]
        with pytest.raises(reqlang.Rejected, match=message) as caught:
            generate(*t5, PROMPTS, KEYWORDS, xs, max_new_tokens=budget)
        assert (caught.value.row, caught.value.result.reason, calls) == (1, reason, [])
        generate(*t5, PROMPTS[0], KEYWORDS, xs[0], max_new_tokens=1)
        assert calls


def test_another_models_tokenizer_is_named(gpt, t5):
    with pytest.raises(reqlang.DataError, match=r"prompt 0 has the token .*the model's own"):
        generate(t5[0], gpt[1], " gazed", KEYWORDS, X)


def test_a_processor_serves_one_call_after_another(gpt):
    model, tokenizer = gpt
    processor = RuleProcessor(tokenizer, KEYWORDS, X, max_new_tokens=6)
    longer = "Hello, violin harbour Tuesday, and all the rest of it"
    for prompt in ["Hello", "Hello", longer, "So", "So what is it", "So what is it that you want"]:
        tokens = tokenizer(prompt, return_tensors="pt")
        output = model.generate(**tokens, max_new_tokens=6, logits_processor=[processor])
        text = tokenizer.decode(output[0, tokens.input_ids.shape[1] :], skip_special_tokens=True)
        assert processor.decode(output) == [text]
        assert obeys(text)
    with pytest.raises(reqlang.DataError, match="`decode` takes the tokens"):
        processor.decode([{"generated_text": text}])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prompt": ["a", 3]}, "prompt 1 must be text"),
        ({"prompt": None}, "`prompt` is text"),
        ({"prompt": [{"role": "user", "content": "Hi"}]}, "apply_chat_template"),
        ({"prompt": {"input_ids": [1]}}, "tokenize=False"),
        ({"prompt": ["a", "b\ud83d"]}, "prompt 1 has half a character at index 1"),
        ({"prompt": " word" * 1025}, "at most 1,024 tokens, and prompt 0 takes 1,025$"),
        ({"max_new_tokens": 2.5}, "whole number, 1 or more"),
        ({"attention_mask": torch.ones(1, 1)}, "`attention_mask` cannot be used"),
        ({"token_healing": True}, "`token_healing` cannot be used"),
        ({"x": [X, X]}, "2 rows for 1 prompt"),
        ({"max_new_tokens": 0}, "`max_new_tokens` is a whole number"),
        ({"max_length": 1}, "the prompt takes 1"),
        ({"tries": 0}, "`tries`"),
        ({"encouragement": math.nan}, "`encouragement`"),
        ({"eos_token_id": "end"}, "`eos_token_id`"),
        ({"model": "gpt2"}, "`model`"),
        ({"tokenizer": "gpt2"}, "`tokenizer`"),
        ({"rules": reqlang.loads("output y: bool")}, "one output, of type `text`"),
    ],
)
def test_a_bad_argument_is_named(gpt, changes, message):
    usual = {"model": gpt[0], "tokenizer": gpt[1], "prompt": "Hi", "rules": KEYWORDS, "x": X}
    with pytest.raises(reqlang.ReqlangError, match=message):
        generate(**usual | changes)
