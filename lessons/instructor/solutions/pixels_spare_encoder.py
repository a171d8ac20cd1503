from mvp.core.run import Run


def spare_encoder(run: Run) -> None:
    for name, module in (run.networks | run.scalars).items():
        if name == "encoder":
            continue
        module.load_state_dict(run.fresh(name).state_dict())
        if name in run.targets:
            run.targets[name].load_state_dict(module.state_dict())
        run.optimisers[name].reset()
