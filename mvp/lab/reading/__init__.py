"""Finding results on disk, and reading them back."""
