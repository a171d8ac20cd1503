"""The laptop tier: DQN on a switching lake, and the parts that both tiers share."""

import gymnasium

gymnasium.register("SwitchingLake-v0", entry_point="mvp.lake:SwitchingLake")
