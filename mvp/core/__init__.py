"""What both tiers learn with. It knows no environment, file or plot."""
