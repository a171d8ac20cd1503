import torch


def td_target(batch, next_value, discount):
    return torch.where(batch.terminal, batch.reward, batch.reward + discount * next_value)
