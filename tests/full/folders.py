"""Small run folders and published files, with numbers that can be checked on paper."""

from pathlib import Path

from full.config import Config
from mvp.lab.commands.naming import describe
from mvp.lab.storage.files import write_json

TDMPC2 = "step,reward,seed\n0,1.5,1\n100,10.5,1\n0,2.5,2\n100,30.5,2\n"
SIMBA = (
    ",exp_name,env_name,seed,metric,env_step,value\n"
    "7,mine,dog_run,1,avg_return,0.0,1.5\n8,mine,dog_run,1,avg_return,100.0,10.5\n"
    "9,mine,dog_run,1,avg_success,100.0,\n"
    "10,mine,dog_run,2,avg_return,0.0,2.5\n11,mine,dog_run,2,avg_return,100.0,30.5\n"
)
TIDY = (
    "method,task,utd,reset_interval,seed,step,return\n"
    "mine,dog-run,8,,1,0,1.5\nmine,dog-run,8,,1,100,10.5\n"
    "mine,dog-run,8,,2,0,2.5\nmine,dog-run,8,,2,100,30.5\n"
)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def run_folder(path, label, returns, q=1, late=0, code="a", used=("float32",), **settings):
    """`returns` holds each seed's at steps 0, 100 and so on. Rows come `late` steps after those."""
    config = Config(**{"task": "dog-run", "steps": 200, "eval_every": 100, **settings})
    evaluations = "seed,env_step,updates,return,diverged,physics_errors\n"
    inside = "seed,env_step,updates,q_mean,temperature,resets,diverged\n"
    for seed, values in returns.items():
        for count, value in enumerate(values):
            start, lost = f"{seed},{count and 100 * count + late},{count}", int(q == "nan")
            evaluations += f"{start},{value},{lost},0\n"
            inside += f"{start},{q},1,0,{lost}\n"
    write(f"{path}/eval.csv", evaluations)
    write(f"{path}/train.csv", inside)
    about = {"label": label, "seeds": [*returns], "settings": describe(config), "code": [code]}
    about["environments"] = [{"precision": precision} for precision in used]
    write_json(Path(path, "config.json"), {"command": "full.train", **about})
