import cmath
import decimal
import math
import random
import secrets
import statistics
import struct
import uuid
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction

from corpus import loud, raised, same
from penstock_sdk import Output, Reject, testing


@same
def floats() -> Iterator[object]:
    yield 0.1 + 0.2, 94.95886283158103, float("1e-320"), 1e22, round(2.675, 2), round(0.5), -7 // 2
    yield f"{1234567.891:,.2f} {0.000012345:g} {1e21:.0f} {0.256:.1%}", (0.1).hex(), 5.5 % -2
    yield math.fsum([0.1] * 10), math.isclose(1, 1 + 1e-10), math.nextafter(1, 2), math.ulp(1e9)
    yield raised(lambda: math.exp(1000)), raised(lambda: math.sqrt(-1)), raised(lambda: 10.0**400)
    yield int(1e18), float(2**63 + 1025), math.copysign(1, -0.0), math.fmod(1e17, 7)


@same
def interest_and_distance() -> Iterator[object]:
    values = [0.013 + step * 0.0731 for step in range(200)]
    yield [(math.sqrt(x), x * x / 3 + x) for x in values[:20]]
    # C libraries may round these differently in the last of 17 digits.
    yield [f"{(1 + x / 100) ** 360:.12g}" for x in values[:20]]
    for function in (
        math.exp,
        math.log,
        math.sin,
        math.cos,
        math.tan,
        math.atan,
        math.log10,
        math.tanh,
        math.erf,
    ):
        yield [f"{function(x):.12g}" for x in values[:20]]
    yield math.hypot(3.3, 4.7), cmath.sqrt(-4), statistics.median(values), statistics.mean(values)


@same
def large_integers() -> Iterator[object]:
    big = 1700000000000123457
    yield big * big, big // 1000, big >> 33, big.to_bytes(8, "big"), pow(big, 65537, 2**127 - 1)
    yield int("9" * 400) % 97, math.isqrt(10**40), math.comb(100, 50), f"{big:_x}", big / 3
    yield list(range(big, big + 3)), big in range(2**62), sum([2**31 - 1] * 5), round(big, -3)


@loud("32 bits")
def a_length_past_32_bits() -> object:
    return random.sample(range(10**12), 2)


@same
def money() -> Iterator[object]:
    price = Decimal("19.99")
    yield (
        price * 3,
        price / 7,
        (price * Decimal("0.175")).quantize(Decimal("0.01"), "ROUND_HALF_UP"),
    )
    yield Decimal("1.05") ** 30, Decimal(2).sqrt(), Decimal(10).ln(), f"{price * 1000:,.2f}"
    yield Decimal.from_float(0.1), Fraction(1, 3) + Fraction("0.25"), raised(lambda: price / 0)
    with decimal.localcontext() as context:
        context.prec = 60
        yield Decimal(1) / 7


@same
def json_with_money_and_broken_text() -> Iterator[object]:
    @dataclass
    class Line:
        price: Decimal
        due: date
        id: uuid.UUID

    record = testing.record(b'\xef\xbb\xbf{"price": 19.990000000000000001, "cut": "\\ud83d"}')
    order = record.json(parse_float=Decimal)
    yield Output(
        "out", json=[order, Line(order["price"], date(2024, 2, 29), uuid.UUID(int=7))]
    ).value
    yield raised(testing.record("1e999").json) == Reject.__name__


@same
def binary_layouts() -> Iterator[object]:
    yield struct.pack(">bIq", 0, 7, -(2**40)), struct.pack("<lLd", -1, 2**32 - 1, 0.1)
    yield struct.pack("bqid", 1, 2, 3, 4.0), struct.unpack("!e", b"\x3c\x00"), struct.pack("f", 0.1)
    yield array("q", [2**40]).tobytes(), array("i", [7]).tobytes(), array("d", [0.1]).tobytes()


@same
def seeded_random() -> Iterator[object]:
    source = random.Random(42)
    yield source.random(), source.randrange(10**18), source.getrandbits(70), source.choice("abcdef")
    yield random.Random("order-1").sample(range(100), 5), random.Random(2**40).random()


@same
def unseeded_random() -> Iterator[object]:
    for make in (uuid.uuid4, uuid.uuid1, secrets.token_hex, random.random):
        yield len({make() for _ in range(20)})


@same
def uuids() -> Iterator[object]:
    yield uuid.uuid5(uuid.NAMESPACE_URL, "https://é.test"), uuid.uuid3(uuid.NAMESPACE_DNS, "a.test")
    yield uuid.UUID("{12345678-1234-5678-1234-567812345678}").int, uuid.uuid4().version
