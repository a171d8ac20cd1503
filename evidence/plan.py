"""The command behind each recorded run. Seeds count from 0, and every finished one is here."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

_LONG, _SELDOM = "--steps 300000 --seeds 3", "--eval-every 25000 --log-every 10000"
_PRIMED = "full.train --preset priming --eval-every 5000 --log-every 2500"
_HIGH = "full.train --preset high-utd --task quadruped-run --replay-ratio 8 --steps 30000"
_OFTEN = "--eval-every 2500 --log-every 1000"
_CARTPOLE = (
    "full.train --algorithm drq --task cartpole-swingup --action-repeat 8 --steps {}"
    " --warmup-steps 8000 --eval-every 20000"
)
_FINGER = (
    "full.train --algorithm drq --task finger-spin --steps 30000 --batch-size {}"
    " --log-every 5000 --eval-every 10000"
)
_PRIMING_ALONE = (
    "full.train --preset priming --steps 1000 --prime-updates 8000 --tau 0.05 --seeds 8"
    " --eval-episodes 1"
)
_PRIMING_ARMS = {
    "sac": "--no-ofn",
    "ofn": "--ofn",
    "cloning": "--no-ofn --cloning 1",
    "dropout": "--no-ofn --dropout 0.1",
    "weight-decay": "--no-ofn --weight-decay 0.001",
    **{
        f"elu-{name}": f"--no-ofn --activation elu --prime-optimiser {name}"
        for name in ("adam", "sgd", "rmsprop")
    },
}
# What holds OFN back on the dog? XQC with its other parts switched off is SAC with scaled rewards.
_DOG_TRIAL = f"full.train --task dog-stand --steps 100000 {_SELDOM}"
_DOG_TRIALS = {
    "repeat-1": "--action-repeat 1",
    "low-temperature": "--initial-temperature 0.01",
    "scaled-rewards": (
        "--algorithm xqc --ofn --no-batch-norm --no-weight-projection --no-categorical"
        " --hidden 256,256 --actor-width 1 --replay-ratio 1 --policy-delay 1 --final-lr-share 1"
    ),
}
# The small preset: each method at each ratio; the controls; and what only the paper's claims need.
RATIOS = (1, 2, 4, 8, 16, 32)
_RESETS, _PAPER = "--reset-every-steps 3250", "--tau 0.005 --lr 3e-4 --temperature-lr 3e-4"
ON_SMALL = {
    "replay-ratio/sac": ("SAC", "--no-ofn", RATIOS),
    "replay-ratio/resets": ("SAC + resets", f"--no-ofn {_RESETS}", RATIOS),
    "replay-ratio/ofn": ("SAC + OFN", "--ofn", RATIOS),
    "replay-ratio/no-idle": ("SAC without idle motors", "--no-ofn --idle-motors 0", (1, 32)),
    "replay-ratio/slow-target": ("SAC with a slow target", "--no-ofn --tau 0.005", (1, 32)),
    "replay-ratio/paper": ("SAC with the paper's rates", f"--no-ofn {_PAPER}", (1, 32)),
    "replay-ratio/one-reset": ("SAC + one early reset", "--no-ofn --reset-at 3250", (32,)),
    "replay-ratio/warm-up": ("SAC with a long warm-up", "--no-ofn --warmup-steps 3250", (32,)),
    "small-claims/ofn-resets": ("OFN + resets", _RESETS, (32,)),
    "small-claims/ofn-actor": ("OFN + actor resets", f"{_RESETS} --reset-scope actor", (32,)),
    "small-claims/one-critic": ("OFN with one critic", "--critics 1", (32,)),
    "small-claims/dropout": ("SAC + dropout", "--no-ofn --dropout 0.1", (32,)),
    "small-claims/l2": ("SAC + weight decay", "--no-ofn --weight-decay 0.001", (32,)),
}
GRIDS = ("lake-1e-2", "lake-1e-3", "lake-1e-4", "lake-5e-5", "lake-1e-5")

# NAME, or NAME/PART where `recorded:NAME` takes several commands.
COMMANDS = {
    **{name: f"mvp.sweep --lr {name.removeprefix('lake-')}" for name in GRIDS},
    "lake-controls": "mvp.sweep controls",
    "lake-experience": (
        "mvp.sweep --hidden 256,64 --replay-ratio 16 --reset-every 0 --episodes 400 --log-every 200"
    ),
    "lake-priming": "mvp.prime",
    **{
        f"{name}-{ratio}": (
            f'full.train --preset small --seeds 20 --replay-ratio {ratio} {flags} --label "{label}"'
        )
        for name, (label, flags, ratios) in ON_SMALL.items()
        for ratio in ratios
    },
    "dog-stand/ofn": f"full.train --task dog-stand {_LONG} --precision bf16 {_SELDOM} --label ofn",
    "dog-stand/sac": f"full.train --task dog-stand {_LONG} {_SELDOM} --no-ofn --label sac",
    "dog-stand/ofn-long": (
        "full.train --task dog-stand --steps 1000000 --eval-every 50000 --log-every 25000"
        " --label ofn-long"
    ),
    **{
        f"dog-stand/xqc-{seed}": (
            f"full.train --preset dog --steps 400000 --first-seed {seed} --label xqc"
        )
        for seed in range(3)
    },
    **{
        f"dog-ofn/{name}": f"{_DOG_TRIAL} {flags} --label {name}"
        for name, flags in _DOG_TRIALS.items()
    },
    "dog-stand/small-ofn": "full.train --preset dog-ofn --seeds 3 --label small-ofn",
    "dog-stand/small-sac": "full.train --preset dog-ofn --seeds 3 --no-ofn --label small-sac",
    "dog-xqc": "full.train --preset dog --first-seed 3 --label xqc",
    "dog-walk/xqc-0": "full.train --preset dog --task dog-walk --steps 500000 --label xqc",
    "dog-run-start": (
        "full.train --preset dog-ofn --task dog-run --layernorm --steps 900000 --label small-ofn"
    ),
    # Its parent is the working folder of dog-run-start, so record the two from one commit.
    "dog-run/recent": (
        "full.train --fork ../dog-run-start --steps 3500000 --discount 0.98 --sampler recency"
        " --recency 3 --label recent"
    ),
    "humanoid-stand/ofn": f"full.train --task humanoid-stand {_LONG} {_SELDOM} --label ofn",
    **{
        f"humanoid-stand/ofn-repeat-1-{seed}": (
            "full.train --task humanoid-stand --action-repeat 1 --steps 700000 --precision bf16"
            f" --eval-every 50000 --log-every 25000 --first-seed {seed} --label ofn-repeat-1"
        )
        for seed in range(2)
    },
    "humanoid-stand/small-ofn": (
        "full.train --preset humanoid --steps 600000 --seeds 3 --label small-ofn"
    ),
    "humanoid-stand/xqc-0": (
        "full.train --preset dog --task humanoid-stand --steps 600000 --label xqc"
    ),
    "priming/ofn": f"{_PRIMED} --steps 31000 --seeds 3 --label ofn",
    "priming/sac-0": f"{_PRIMED} --steps 31000 --no-ofn --label sac",
    "priming/sac-1-2": f"{_PRIMED} --steps 31000 --first-seed 1 --seeds 2 --no-ofn --label sac",
    "priming/reset": (
        f"{_PRIMED} --steps 31000 --seeds 3 --no-ofn --reset-after-priming --label sac+reset"
    ),
    **{
        f"priming-alone/{arm}": f"{_PRIMING_ALONE} {flags} --label {arm}"
        for arm, flags in _PRIMING_ARMS.items()
    },
    "priming-recovery/sac-0": f"{_PRIMED} --steps 100000 --no-ofn --label sac",
    "priming-recovery/sac-1-2": (
        f"{_PRIMED} --steps 100000 --first-seed 1 --seeds 2 --no-ofn --label sac"
    ),
    **{
        f"quadruped-run/ofn-{seed}": f"{_HIGH} --first-seed {seed} {_OFTEN} --label ofn"
        for seed in range(3)
    },
    "quadruped-run/sac": f"{_HIGH} --seeds 3 --precision bf16 {_OFTEN} --no-ofn --label sac",
    "cartpole-swingup/td3": "full.train --algorithm td3 --preset quick --seeds 3 --label td3",
    "td3": "full.sweep td3 --size reduced --workers 1",
    "dqn": "full.train --algorithm dqn --seeds 3 --label dqn",
    "drq-cartpole/0": (
        f"{_CARTPOLE.format(140000)} --precision bf16 --batch-size 128 --first-seed 0 --label drq"
    ),
    "drq-cartpole/1": f"{_CARTPOLE.format(80000)} --batch-size 128 --first-seed 1 --label drq",
    **{
        f"drq/finger-{seed}": (
            f"{_FINGER.format(512)} --channels 8,16,32,64 --eval-episodes 5 --first-seed {seed}"
            " --label drq"
        )
        for seed in range(2, 5)
    },
    **{
        f"drq-batch/128-{seed}": f"{_FINGER.format(128)} --first-seed {seed} --label batch-128"
        for seed in range(2)
    },
    **{
        f"drq-batch/512-{seed}": (
            f"{_FINGER.format(512)} --channels 8,16,32,64 --first-seed {seed} --label batch-512"
        )
        for seed in range(2)
    },
    "drq-quick": "full.train --algorithm drq --preset quick --seeds 2 --label drq",
    **{
        f"spr/{seed}": (
            "full.train --algorithm spr --steps 10000 --eval-every 2500 --eval-episodes 20"
            f" --log-every 2500 --first-seed {seed} --label spr"
        )
        for seed in range(2)
    },
    "spr-quick": "full.train --algorithm spr --preset quick --label spr",
    "ladder": "full.sweep ladder --size reduced --workers 2",
    "remedy-tuning": "full.sweep remedy-tuning --first-seed 1000 --workers 1",
    "remedies": "full.sweep remedies --workers 1",
    "switch": "full.sweep switch --size reduced --workers 1",
}
# These carry on in another's working folder, if it is still there, and so save its time.
CONTINUES = {f"priming-recovery/{part}": f"priming/{part}" for part in ("sac-0", "sac-1-2")}


def home(name: str) -> Path:
    """Where a recording ships: in the package of the tier that made it."""
    return ROOT / COMMANDS[name].partition(".")[0] / "recorded" / name


def has_actors(name: str) -> bool:
    """Whether its trained actors ship too, for full.watch."""
    return name.startswith(("dog-stand/xqc", "dog-walk/", "dog-run/")) or "/small-ofn" in name


def is_recorded(name: str) -> bool:
    return (home(name) / "recording.json").exists()
