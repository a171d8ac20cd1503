"""The lake's figures, its animation and the contents of its report."""
