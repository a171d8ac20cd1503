"""From what a student hands in to marks. Only the process of one exercise loads PyTorch."""
