"""What every command needs before it works: flags, names and messages. None loads PyTorch."""
