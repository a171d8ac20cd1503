"""Many runs' networks, computed as one. No algorithm needs to know how that is done."""
