"""What is decided before the lake's runs start: their stacks, their cost and any warnings."""
