import json
import random

from mvp.config import Config
from mvp.lab.commands.naming import departures, describe, labels


def test_a_label_has_the_settings_that_differ_and_no_others():
    methods = [{"lr": 0.1, "ofn": ofn, "hidden": [8, 8]} for ofn in (True, False)]
    assert labels(methods) == ["ofn", "no-ofn"]
    assert labels([*methods, methods[0] | {"hidden": [4]}]) == [
        "ofn hidden=8,8",
        "no-ofn hidden=8,8",
        "ofn hidden=4",
    ]
    assert labels(methods, ignore=["ofn"]) == ["plain", "plain"]


def test_a_name_gets_words_only_where_several_methods_share_it():
    methods = [
        {"replay_ratio": 8.0},
        {"replay_ratio": 32},
        {"replay_ratio": 8},
        {"replay_ratio": 1},
    ]
    assert labels(methods, ["SAC", "SAC", "SAC", "OFN"]) == [
        "SAC, replay-ratio=8",
        "SAC, replay-ratio=32",
        "SAC, replay-ratio=8",
        "OFN",
    ]


def test_usual_values_are_left_out_and_stored_settings_give_the_same_labels():
    configs = [Config(lr=0.5), Config(lr=0.5, hidden=(4, 2)), Config(lr=0.5, switch=False)]
    usual, methods = describe(Config()), [describe(config) for config in configs]
    stored = json.loads(json.dumps(methods))
    expected = ["plain", "hidden=4,2", "no-switch"]
    assert labels(methods, usual=usual) == labels(stored, usual=usual) == expected
    assert labels(methods[1:2], usual=usual) == ["hidden=4,2 lr=0.5"]
    assert departures(configs[1], Config()) == ["hidden=4,2", "lr=0.5"]


def test_two_methods_have_one_label_exactly_if_they_have_the_same_settings():
    rng = random.Random(0)
    for _ in range(200):
        usual, *methods = [
            {"lr": rng.choice([0.1, 1, 2]), "ofn": rng.choice([True, False])}
            for _ in range(rng.randint(2, 7))
        ]
        pairs = [*zip(labels(methods, usual=rng.choice([None, usual])), methods, strict=True)]
        assert all((a == b) == (first == second) for a, first in pairs for b, second in pairs)
