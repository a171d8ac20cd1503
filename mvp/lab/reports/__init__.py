"""Figures, pages and videos made from results."""
