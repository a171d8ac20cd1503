from mvp.lab.commands.reporting import FigureFlags as Paper

__all__ = ["Paper"]
