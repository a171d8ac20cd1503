"""The claims of Hussing, Voelcker et al.'s paper, against the recorded runs."""

from functools import partial

import pandas as pd

from evidence.claims import (
    HOLDS,
    UNTESTED,
    Claim,
    Found,
    above,
    below,
    difference,
    each,
    gain,
    ratio,
    recorded,
    scored,
    show,
    within,
)
from mvp.lab.stats import aggregate

PRIMED_SAC = ["priming/sac-0", "priming/sac-1-2"]
PRIMED = [*PRIMED_SAC, "priming/ofn"]
RECOVERED = 400  # a little under what unprimed SAC earns in 50,000 updates: see docs/methods.md
DOG = ["dog-stand/sac", "dog-stand/ofn"]
QUADRUPED = ["quadruped-run/sac", *(f"quadruped-run/ofn-{seed}" for seed in range(3))]
TD3, PRIMED_TD3 = "td3 ratio=1", "td3 ratio=1 prime-updates=8000"
PRIMED_TD3_OFN = "td3+ofn ratio=1 prime-updates=8000"


def returns(name: str, method: str) -> pd.Series:
    """Returns each seed's return at the end of its training."""
    return scored(name, method).runs.set_index("seed")["return"].sort_index()


def last_q(name: str, method: str) -> pd.Series:
    rows = recorded(name).train.query("method == @method").groupby("seed").tail(1)
    return rows.set_index("seed")["q_mean"].sort_index()


def after_priming(method: str, name: str = "priming") -> pd.DataFrame:
    """Each seed's last row before it has new data."""
    rows = recorded(name).train.query("method == @method and updates > 0")
    rows = rows[rows["env_step"] == rows["env_step"].min()]
    return rows.groupby("seed").tail(1).set_index("seed").sort_index()


def diverged(name: str, method: str) -> list[int]:
    """The seeds that the diagnosis flags."""
    return [*scored(name, method).runs.query("diverged")["seed"]]


def higher_return(name: str, first: str, second: str) -> Found:
    ours, theirs = (each(returns(name, method)) for method in (first, second))
    lead = gain(scored(name, first, second), first, second)
    return Found(f"Returns {ours} against {theirs}: a gain of {show(lead)}", above(lead))


def larger_without_ofn(
    column: str, name: str = "priming", methods: tuple[str, str] = ("sac", "ofn")
) -> Found:
    plain, ofn = (after_priming(method, name)[column].abs() for method in methods)
    times = ratio(plain, ofn)
    verdict = above(times, 1)
    unsettled = ". The seeds differ too much to settle it" if verdict == UNTESTED else ""
    return Found(f"Plain {each(plain)}. OFN {each(ofn)}{unsettled}", verdict)


def recovers() -> Found:
    curves = recorded("priming-recovery").eval.pivot(
        index="seed", columns="env_step", values="return"
    )
    figure = (
        f"Returns {each(curves[30_000])} at 30,000 steps, and {each(curves[100_000])} at the end"
    )
    recovered = curves.loc[diverged("priming-recovery", "sac")].max(axis=1) > RECOVERED
    return Found(figure, HOLDS if recovered.any() else UNTESTED)


def rank_falls() -> Found:
    rows = recorded("priming").train.query("method == 'sac'").groupby("seed")["srank"]
    return Found(f"srank starts at {each(rows.first())}; lowest {each(rows.min())}", UNTESTED)


def tenth_of_return() -> Found:
    q = last_q("priming", "ofn")
    share = aggregate([q / returns("priming", "ofn")])
    return Found(f"Q ÷ return is {show(share, 3)}; {len(q)} seeds", within(share, 0.05, 0.2))


def smaller_weights() -> Found:
    hidden = ["critic_weight_norm_1", "critic_weight_norm_2"]
    plain, ofn = (after_priming(method)[hidden].sum(axis=1) for method in ("sac", "ofn"))
    change = difference(ofn, plain)
    figure = f"Their norms sum to {each(ofn)} against {each(plain)}: {show(change)}"
    return Found(figure, below(change))


def diverges(name: str, method: str = "sac") -> Found:
    flagged = len(diverged(name, method))
    highest = recorded(name).train.query("method == @method").groupby("seed")["q_mean"].max()
    figure = f"The diagnosis flags {flagged} of {len(highest)} seeds. Highest Q: {each(highest)}"
    # That it can happen needs one case; a few short runs without one do not refute it.
    return Found(figure, HOLDS if flagged else UNTESTED)


PRIMING, OFN = "full.sweep priming", "full.sweep priming-ofn"
CLAIMS = [
    Claim(
        "In priming, Q diverges even on the buffer's own actions",
        PRIMING,
        PRIMED_SAC,
        partial(diverges, "priming"),
    ),
    Claim("Longer priming gives a lower return", PRIMING),
    Claim(
        "Adam's second moment grows with the divergence (here: it is larger without OFN)",
        PRIMING,
        PRIMED,
        partial(larger_without_ofn, "second_moment"),
    ),
    Claim(
        f"Primed agents can recover (here: a diverged seed passes {RECOVERED} by 100,000 steps)",
        PRIMING,
        ["priming-recovery/sac-0", "priming-recovery/sac-1-2"],
        recovers,
    ),
    Claim(
        "A fall in Q comes with a loss of rank", "full.sweep priming-rank", PRIMED_SAC, rank_falls
    ),
    Claim("OFN keeps Q small through priming", OFN, PRIMED, partial(larger_without_ofn, "q_mean")),
    Claim(
        "After priming, OFN earns more than plain SAC",
        OFN,
        PRIMED,
        partial(higher_return, "priming", "ofn", "sac"),
    ),
    Claim(
        "So does plain SAC with a reset (Nikishin et al.)",
        "full.train --preset priming --no-ofn --reset-after-priming",
        [*PRIMED_SAC, "priming/reset"],
        partial(higher_return, "priming", "sac+reset", "sac"),
    ),
    Claim(
        "OFN's Q is about a tenth of its return (here: 0.05 to 0.2)",
        OFN,
        ["priming/ofn"],
        tenth_of_return,
    ),
    Claim("OFN's hidden layers keep smaller weights", OFN, PRIMED, smaller_weights),
    Claim(
        "At a high ratio Q diverges without priming (here: quadruped-run at ratio 8)",
        "full.sweep divergence",
        QUADRUPED[:1],
        partial(diverges, "quadruped-run"),
    ),
    Claim(
        "At a high ratio OFN beats plain SAC (here: the same)",
        "full.sweep dmc15",
        QUADRUPED,
        partial(higher_return, "quadruped-run", "ofn", "sac"),
    ),
    Claim("OFN at ratio 8 matches resets at ratio 32", "full.sweep dmc15"),
    Claim(
        "At ratio 32, resetting the actor helps OFN, and so does a full reset", "full.sweep dmc15"
    ),
    Claim(
        "One critic beats two on hopper-hop, but is unstable elsewhere", "full.sweep single-critic"
    ),
    Claim(
        "On the dog, OFN at ratio 1 learns where SAC does not (here: dog-stand)",
        "full.sweep dog",
        DOG,
        partial(higher_return, "dog-stand", "ofn", "sac"),
    ),
    Claim(
        "There, SAC's Q diverges",
        "full.sweep dog",
        DOG[:1],
        partial(diverges, "dog-stand"),
    ),
    Claim("OFN at ratio 8 with resets matches TD-MPC2 on the dog", "full.sweep dog"),
    *(
        Claim(f"The findings extend to TD3 (here: {words})", "full.sweep td3", ["td3"], measure)
        for words, measure in {
            "Q diverges in priming": partial(diverges, "td3", PRIMED_TD3),
            "OFN keeps Q smaller": partial(
                larger_without_ofn, "q_mean", "td3", (PRIMED_TD3, PRIMED_TD3_OFN)
            ),
            "priming lowers the return": partial(higher_return, "td3", TD3, PRIMED_TD3),
            "after priming, OFN earns more": partial(
                higher_return, "td3", PRIMED_TD3_OFN, PRIMED_TD3
            ),
        }.items()
    ),
]
