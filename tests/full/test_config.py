import pickle
from dataclasses import replace

import pytest

from full.algorithms import sac, td3
from full.config import PRESETS, Config, method_label, preset
from mvp.lab.grid import grid
from mvp.settings import InputError


def test_an_algorithm_has_its_own_settings_and_defaults():
    sac, td3 = Config(), Config(algorithm="td3", policy_delay=3)
    assert isinstance(td3, Config) and (td3.policy_delay, td3.ofn, sac.ofn) == (3, False, True)
    assert not hasattr(td3, "temperature_lr") and not hasattr(sac, "policy_delay")
    assert pickle.loads(pickle.dumps(td3)) == td3 != Config(algorithm="td3")


def test_another_algorithms_setting_is_refused_by_name():
    with pytest.raises(
        InputError, match="--policy-delay is a setting of td3 and xqc, and not of sac"
    ):
        Config(policy_delay=3)
    with pytest.raises(InputError, match="--init-gain is a setting of sac, and not of td3"):
        replace(Config(algorithm="td3"), init_gain=1)
    with pytest.raises(InputError, match="the nearest are td3"):
        Config(algorithm="TD3")


def test_replacing_the_algorithm_keeps_every_setting_that_both_have():
    sac = replace(PRESETS["priming"], cloning=2)
    td3 = replace(sac, algorithm="td3", target_noise=0.3)
    assert (td3.task, td3.cloning, td3.ofn, td3.target_noise) == ("finger-spin", 2, True, 0.3)
    assert [c.algorithm for c in grid(sac, algorithm=["sac", "td3"])] == ["sac", "td3"]


def test_an_algorithm_takes_what_suits_it_from_a_preset():
    xqc, drq = preset("humanoid", "xqc"), preset("humanoid", "drq")
    assert (xqc.task, xqc.layernorm, xqc.normalise_observations) == ("humanoid-stand", False, True)
    assert (drq.task, drq.layernorm, drq.normalise_observations) == ("humanoid-stand", True, False)
    with pytest.raises(InputError, match="--preset small does not suit dqn: --idle-motors"):
        preset("small", "dqn")


def test_labels_name_the_algorithm():
    quick = preset("quick", "td3")
    assert method_label(quick, quick) == "td3 ratio=1"
    own = replace(quick, ofn=True, policy_delay=1, n_step=3)
    assert method_label(own, quick) == "td3+ofn ratio=1 n-step=3 policy-delay=1"


def test_a_config_is_the_class_that_its_algorithms_file_defines(tmp_path):
    assert type(Config()) is sac.Settings and sac.Settings() == Config()
    assert td3.Settings(policy_delay=3) == Config(algorithm="td3", policy_delay=3)
    (tmp_path / "mine.py").write_text("from full.algorithms.td3 import Agent, Settings")
    mine = replace(td3.Settings(), algorithm=tmp_path / "mine.py")
    assert type(mine) is td3.Settings and str(replace(mine, lr=1).algorithm) == "mine.py"
    assert pickle.loads(pickle.dumps(mine)) == mine != td3.Settings()
