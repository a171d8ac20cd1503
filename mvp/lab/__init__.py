"""What both tiers run experiments with. It knows no algorithm."""
