"""Tasks and their simulators, as an agent meets them."""
