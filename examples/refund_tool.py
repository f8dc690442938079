"""Guard a language model's calls to a refund tool. The data is made up, and no model is called."""

import json
from pathlib import Path

import pydantic

import reqlang

rules = reqlang.load(Path(__file__).with_suffix(".req"))
order = {"items": [{"sku": "mug", "paid": 12.5}, {"sku": "lamp", "paid": 39.99}]}
paid_out = []


def refund_tool(refund):
    paid_out.append(refund["total"])


def call(total, **amounts):
    """A tool call's arguments, as the JSON text that a model writes."""
    lines = [{"item": item, "amount": amount} for item, amount in amounts.items()]
    return json.dumps({"reason": "damaged", "lines": lines, "total": total})


class ScriptedModel:
    """A stand-in for a language model. It gives set replies, whatever it is told."""

    def __init__(self, *replies):
        self.replies = iter(replies)

    def ask(self, messages, schema):
        return next(self.replies)


def handle(model, tries=3):
    """Run the tool on the first call that is feasible or can be repaired."""
    messages = [{"role": "user", "content": "My order arrived broken."}]
    for _ in range(tries):
        arguments = model.ask(messages, rules.json_schema(order))
        answer = rules.verify(order, arguments, on_reject="mark")
        if answer.status != "rejected":
            refund_tool(answer.y)
            print(f"{answer.status}: refunded {answer.y['total']}")
            for path, (old, new) in answer.changed.items():
                print(f"  {path} was {old}, and is now {new}")
            return
        print(f"rejected, so the model is told:\n{answer.feedback()}")
        messages.append({"role": "assistant", "content": arguments})
        messages.append({"role": "user", "content": answer.feedback()})
    print("No feasible call, so a person takes over.")


print("1. A right call is kept.")
handle(ScriptedModel(call(12.5, mug=12.5)))

print("\n2. A wrong total is repaired.")
handle(ScriptedModel(call(53.49, mug=12.5, lamp=39.99)))

print("\n3. An item that is not in the order, and then too much money, are asked again.")
handle(ScriptedModel(call(45, lamps=45), call(45, lamp=45), call(39.99, lamp=39.99)))


class Line(pydantic.BaseModel):
    item: str
    amount: float


class Refund(pydantic.BaseModel):
    reason: str
    lines: list[Line]
    total: float

    @pydantic.model_validator(mode="after")
    def obeys_the_rules(self, info: pydantic.ValidationInfo):
        if not (check := rules.check(info.context, self)):
            raise ValueError(check.feedback())
        return self


print("\n4. In a Pydantic validator, whose errors an agent framework sends back to the model.")
for arguments in (call(25, mug=12.5), call(12.5, mug=12.5)):
    try:
        print(f"valid: {Refund.model_validate_json(arguments, context=order)}")
    except pydantic.ValidationError as error:
        print(error.errors()[0]["msg"])
