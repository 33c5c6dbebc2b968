"""The problems that benchmarks/policies.py plays. Each is a world and its number of runs."""

import numpy as np

from upperhand.simulation import Bernoulli, World, read_tests

THREE = "bernoulli:3%,4.5%,3.5%"


def drawn(draw, steps, runs, **options):
    """A fresh set of arms for each run."""
    rng = np.random.default_rng(7)
    rates = (draw(rng).tolist() for _ in range(runs))
    return ([World([*map(Bernoulli, each)], steps, **options) for each in rates],)


def standard(upworthy):
    """`auto` was tuned on the Upworthy tests, and on problems like these."""
    problems = {"Upworthy, clicks a test": (read_tests(upworthy) * 3,)} if upworthy else {}
    return problems | {
        "0.3, 0.5, 0.9; 250 steps": (World("bernoulli:0.3,0.5,0.9", 250), 4000),
        "10 arms from U(0, 1); 500": drawn(lambda r: r.random(10), 500, 1000),
        "10 arms from Beta(1, 8); 500": drawn(lambda r: r.beta(1, 8, 10), 500, 1000),
        "10 arms at 1–10%; 20,000": (World("bernoulli:1%x3,2%x3,5%x3,10%", 20_000), 200),
        "4%, 5%; 50,000": (World("bernoulli:0.04,0.05", 50_000), 400),
        "0.5, 0.45, 0.45; 300,000": (World("bernoulli:0.5,0.45,0.45", 300_000), 50),
        "3%, 4%, 5%, rising steadily to 2.5 times; 40,000": (
            World("bernoulli:3%,4%,5%", 40_000, drift=2.5),
            400,
        ),
    }


def suite():
    return {
        "Rare: 0.1%, 0.16%": (World("bernoulli:0.1%,0.16%", 150_000), 200),
        "Common: 86%, 90%, 92%, 89%": (World("bernoulli:86%,90%,92%,89%", 8_000), 600),
        "Two arms: 10%, 12%": (World("bernoulli:10%,12%", 20_000), 800),
        "Wide gaps: 0.15, 0.7, 0.4, 0.55": (World("bernoulli:0.15,0.7,0.4,0.55", 1_000), 2000),
        "30 arms from Beta(3, 60)": drawn(lambda r: r.beta(3, 60, 30), 20_000, 60),
        "1,000 arms from Beta(2, 18)": drawn(lambda r: r.beta(2, 18, 1000), 20_000, 4),
        "Revenue, declared up to 10,000": (
            World("revenue:3%/40,2%/80,2.5%/50", 40_000),
            200,
            (0, 10_000),
        ),
        "A steady arm and a jackpot arm": (World("revenue:50%/2/0.1,1%/200/0.5", 30_000), 200),
        "Poisson 1.5, 2, 2.5": (World("poisson:1.5,2,2.5", 2_000), 1000),
        "Normal −1, −0.7, −0.5": (World("normal:-1,-0.7,-0.5", 3_000), 600),
        "Rewards 2,000 steps late": (World(THREE, 30_000, delay=2_000), 300),
        "The best arm joins late": (World(THREE, 30_000, late={2: 10_000}), 300),
        "A poor arm joins late": (World(THREE, 30_000, late={1: 10_000}), 600),
        "All rates double early": (World(THREE, 30_000, drift=2, drift_at=4_000), 600),
        "All rates double steadily": (World(THREE, 30_000, drift=2), 600),
        "All rates halve early": (World(THREE, 30_000, drift=0.5, drift_at=4_000), 300),
        "All rates halve steadily": (World(THREE, 30_000, drift=0.5), 300),
    }


def cycles():
    return {
        f"5%, 7%, 6%, {words} and back every {steps:,}": (
            World("bernoulli:5%,7%,6%", 24_000, drift=drift, cycle=steps),
            250,
        )
        for words, drift, steps in [
            ("tripling", 3, 1200),
            ("doubling", 2, 4800),
            ("halving", 0.5, 12_000),
        ]
    }


def late():
    """None of these was tuned on."""
    five, shop = "bernoulli:2%,3.2%,2.6%,1.5%,2.3%", "revenue:4%/30,3%/60,5%/28"
    return {
        "5 arms at 1.5–3.2%, 8,000 late": (World(five, 80_000, delay=8000), 24),
        "12%, 14%, 1,500 late": (World("bernoulli:12%,14%", 30_000, delay=1500), 60),
        "40%, 46%, 43%, 38%, 3,000 late": (World("bernoulli:40%,46%,43%,38%", 25_000, 3000), 24),
        "5 arms, exponential delays of 12,000": (World(five, 80_000, "exponential:12000"), 24),
        "6%, 9%, 7%, lognormal delays of 6,000": (
            World("bernoulli:6%,9%,7%", 40_000, "lognormal:6000/2"),
            50,
        ),
        "5 arms, reported nightly, 7,000 a day": (World(five, 70_000, waves=[7000]), 24),
        "20 arms from Beta(4, 60), nightly, 4,000 a day": drawn(
            lambda r: r.beta(4, 60, 20), 40_000, 12, waves=[4000]
        ),
        "15%, 18%, 16%, waves of 6,000 and 60,000": (
            World("bernoulli:15%,18%,16%", 66_000, waves=[6000, 60_000]),
            24,
        ),
        "8%, 11%, 9%, 10%, three waves of 20,000": (
            World("bernoulli:8%,11%,9%,10%", 60_000, waves=[20_000]),
            16,
        ),
        "6%, 7%; a 10% arm joins halfway; 5,000 late": (
            World("bernoulli:6%,7%,10%", 80_000, delay=5000, late={3: 40_000}),
            16,
        ),
        "The same with a 3% arm": (
            World("bernoulli:6%,7%,3%", 80_000, delay=5000, late={3: 40_000}),
            24,
        ),
        "Revenue, 4,000 late": (World(shop, 40_000, delay=4000), 40),
        "Revenue, lognormal delays of 8,000": (World(shop, 40_000, "lognormal:8000/1.5"), 40),
    }


def million():
    arms = ("0.5,0.45,0.45", "0.04,0.05")
    return {each.replace(",", ", "): (World(f"bernoulli:{each}", 10**6), 200) for each in arms}
