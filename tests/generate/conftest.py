import pytest
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer


def pretrained(kind, name):
    return kind.from_pretrained(name), AutoTokenizer.from_pretrained(name)


@pytest.fixture(scope="session")
def gpt():
    return pretrained(AutoModelForCausalLM, "distilbert/distilgpt2")


@pytest.fixture(scope="session")
def t5():
    return pretrained(AutoModelForSeq2SeqLM, "google-t5/t5-small")
