import torch

from lessons.checking import File, Rng, check, expect, normal, standins


@check("dqn_ofn")
def in_a_deep_agent(file: File, rng: Rng) -> None:
    standins.require_setting(file, "ofn", False)
    agent = file.Agent(3, 4, file.Config(hidden=(16, 32), ofn=True))
    obs, (first, second, head) = 5 * normal(rng, 6, 3), standins.layers(agent.q)
    wanted = head(torch.nn.functional.normalize(second(first(obs).relu()).relu()))
    expect(agent.q(obs), wanted, "Only the output of the last hidden layer is normalised.")
    expect(agent.target(obs), wanted, "The target network needs OFN too.")
    slopes = [torch.autograd.grad(q.sum(), first.weight)[0] for q in (agent.q(obs), wanted)]
    expect(slopes[0], slopes[1], "The gradient passes through the length too. Do not detach it.")
