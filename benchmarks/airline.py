"""Time checks, repairs and validation of a language model's calls to a booking tool.

    python benchmarks/airline.py --data DIR

DIR holds airline/booking.req and airline/bookings.jsonl. It needs the `bench` extra. The peers are
Pydantic models with the same validators, SciPy's `milp`, and hand-written Polars. Their answers
are compared with reqlang's before anything is timed.
"""

from __future__ import annotations

import argparse
import datetime
import json
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, ValidationError, model_validator
from scipy.optimize import Bounds, LinearConstraint, milp
from timing import Race, run

import reqlang

CABINS = ("basic_economy", "economy", "business")
MEMBERSHIPS = ("regular", "silver", "gold")
MOST_USES = {"certificate": 1, "credit_card": 1, "gift_card": 3}
Cabin = Literal["basic_economy", "economy", "business"]
Money = Annotated[Decimal, Field(ge=0, decimal_places=2)]
Row = dict[str, Any]


class Method(BaseModel):
    id: str
    source: Literal["credit_card", "gift_card", "certificate"]
    balance: Money | None = None


class Flight(BaseModel):
    flight_number: str
    date: datetime.date


class Offer(Flight):
    cabin: Cabin
    price: Money
    seats: int


class Passenger(BaseModel):
    dob: datetime.date


class Payment(BaseModel):
    payment_id: str
    amount: Money


class Call(BaseModel):
    cabin: Cabin
    flights: list[Flight] = Field(min_length=1)
    passengers: list[Passenger] = Field(min_length=1, max_length=5)
    payment_methods: list[Payment] = Field(min_length=1)
    total_baggages: int = Field(ge=0)
    nonfree_baggages: int = Field(ge=0)
    insurance: Literal["no", "yes"]


class Booking(BaseModel):
    membership: Literal["regular", "silver", "gold"]
    wallet: list[Method]
    offers: list[Offer]
    call: Call

    @model_validator(mode="after")
    def follows_the_policy(self) -> Booking:
        call, people = self.call, len(self.call.passengers)
        wallet = {method.id: method for method in self.wallet}
        paid = [
            (wallet.get(payment.payment_id), payment.amount) for payment in call.payment_methods
        ]
        if len(wallet) < len(self.wallet) or any(method is None for method, _ in paid):
            raise ValueError("wallet")
        quotes = [
            [
                o
                for o in self.offers
                if (o.flight_number, o.date, o.cabin) == (f.flight_number, f.date, call.cabin)
            ]
            for f in call.flights
        ]
        fare = sum(offer.price for own in quotes for offer in own)
        due = people * (fare + 30 * (call.insurance == "yes")) + 50 * call.nonfree_baggages
        sources = [method.source for method, _ in paid]
        holds = {
            "seats": all(any(offer.seats >= people for offer in own) for own in quotes),
            "adds_up": sum(amount for _, amount in paid) == due,
            "funds": all(m.balance is None or amount <= m.balance for m, amount in paid),
            "mix": all(sources.count(source) <= most for source, most in MOST_USES.items()),
            "bags": call.nonfree_baggages
            == charged(self.membership, call.cabin, people, call.total_baggages),
        }
        if not all(holds.values()):
            raise ValueError([name for name, verdict in holds.items() if not verdict])
        return self


def charged(membership: str, cabin: str, people: int, bags: int) -> int:
    return max(0, bags - people * min(3, MEMBERSHIPS.index(membership) + CABINS.index(cabin)))


def pydantic_accepts(row: Row) -> bool:
    try:
        Booking.model_validate(row)
    except ValidationError:
        return False
    return True


def cost(old: Row, new: Row) -> float:
    pairs = zip(old["payment_methods"], new["payment_methods"], strict=True)
    bags = abs(old["nonfree_baggages"] - new["nonfree_baggages"])
    return round(bags + sum(abs(a["amount"] - b["amount"]) for a, b in pairs), 2)


def milp_cost(row: Row) -> float:
    """The variables are each amount in cents, the bags that are charged, and the change of each."""
    call, people = row["call"], len(row["call"]["passengers"])
    balances = {method["id"]: method["balance"] for method in row["wallet"]}
    prices = {(o["flight_number"], o["date"], o["cabin"]): o["price"] for o in row["offers"]}
    fare = sum(prices[f["flight_number"], f["date"], call["cabin"]] for f in call["flights"])
    due = 100 * people * (fare + 30 * (call["insurance"] == "yes"))
    bags = charged(row["membership"], call["cabin"], people, call["total_baggages"])
    payments = call["payment_methods"]
    old = np.array([*(100 * payment["amount"] for payment in payments), call["nonfree_baggages"]])
    n, same = len(old), np.eye(len(old))
    limits = [balances[payment["payment_id"]] for payment in payments]
    high = [*(np.inf if limit is None else 100 * limit for limit in limits), bags, *[np.inf] * n]
    matrix = np.block([[same, -same], [-same, -same], [np.r_[np.ones(n - 1), -5000, np.zeros(n)]]])
    found = milp(
        np.r_[np.zeros(n), np.full(n - 1, 0.01), 1],
        constraints=LinearConstraint(matrix, [*[-np.inf] * 2 * n, due], [*old, *-old, due]),
        integrality=np.r_[np.ones(n), np.zeros(n)],
        bounds=Bounds(np.r_[np.zeros(n - 1), bags, np.zeros(n)], high),
    )
    return round(float(found.fun), 2)


def polars_passes(path: Path) -> np.ndarray:
    """Each row's verdict on the five rules. It checks few of the declarations."""
    col = pl.col
    rows = pl.scan_parquet(path).with_row_index("row").unnest("call")
    rows = rows.with_columns(people=col("passengers").list.len())

    def items(column: str, *others: str) -> pl.LazyFrame:
        return (
            rows.select("row", column, *others).explode(column, empty_as_null=False).unnest(column)
        )

    flights = items("flights", "cabin", "people").with_row_index("flight")
    quotes = (
        flights.join(items("offers"), on=["row", "flight_number", "date", "cabin"], how="left")
        .group_by("row", "flight")
        .agg(fare=col("price").sum(), seats=(col("seats") >= col("people")).any())
        .group_by("row")
        .agg(col("fare").sum(), col("seats").all())
    )
    payments = (
        items("payment_methods")
        .join(items("wallet"), left_on=["row", "payment_id"], right_on=["row", "id"], how="left")
        .group_by("row")
        .agg(
            *((col("source") == source).sum().alias(source) for source in MOST_USES),
            paid=col("amount").sum(),
            known=col("source").is_not_null().all(),
            funds=(col("balance").is_null() | (col("amount") <= col("balance"))).all(),
        )
    )
    level = col("membership").replace_strict(MEMBERSHIPS, range(3)) + col("cabin").replace_strict(
        CABINS, range(3)
    )
    free = col("people") * level.clip(upper_bound=3)
    insurance = 30 * (col("insurance") == "yes")
    passes = pl.all_horizontal(
        "known",
        "seats",
        "funds",
        col("paid") == col("people") * (col("fare") + insurance) + 50 * col("nonfree_baggages"),
        col("nonfree_baggages") == (col("total_baggages") - free).clip(0),
        *(col(source) <= most for source, most in MOST_USES.items()),
    )
    joined = rows.join(quotes, on="row", how="left").join(payments, on="row", how="left")
    return joined.select("row", passes=passes).sort("row").collect()["passes"].to_numpy()


def races(data: Path, size: int, folder: Path) -> Iterator[Race]:
    rules = reqlang.load(data / "booking.req")
    rows = list(map(json.loads, (data / "bookings.jsonl").read_text("utf-8").splitlines()))
    many = rows * 20
    yield Race(
        "Check a call",
        lambda: [bool(rules.check(row, row["call"])) for row in many],
        {"Pydantic": lambda: list(map(pydantic_accepts, many))},
        at_most=3,
        calls=len(many),
    )
    wrong = [r for r in rows if rules.verify(r, r["call"], on_reject="mark").status == "repaired"]
    yield Race(
        "Repair a call",
        lambda: [cost(row["call"], rules.verify(row, row["call"]).y) for row in wrong],
        {"SciPy's `milp`": lambda: list(map(milp_cost, wrong))},
        at_most=1,
        calls=len(wrong),
    )
    path, drawn = (
        folder / "bookings.parquet",
        np.random.default_rng(0).integers(len(rows), size=size),
    )
    pl.DataFrame(rows)[drawn].write_parquet(path)
    yield Race(
        f"Validate {size:,} calls in Parquet",
        lambda: rules.validate(path).passed,
        {"Polars": lambda: polars_passes(path)},
        at_most=3,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        chosen = races(options.data / "airline", options.rows, Path(folder))
        sys.exit(0 if run(chosen, options.repeats) else 1)


if __name__ == "__main__":
    main()
