"""Scores, published curves and figures for control tasks."""
