from lessons.checking import Answer, Rng, check
from lessons.checking.specimens import lake_agent, sac_agent
from lessons.l10_project.checks import keeps_the_contract


@check("intervene")
def with_other_widths(intervene: Answer, rng: Rng) -> None:
    for make in (lake_agent, sac_agent):
        keeps_the_contract(intervene, make, int(rng.integers(1, 10**6)))
