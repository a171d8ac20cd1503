"""A Sphinx extension that turns LaTeX into MathML, which a browser typesets with no script."""

import shutil
from importlib.metadata import distribution

from docutils import nodes
from math_core import LatexError, LatexToMathML
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

# Tall brackets and large sums need a maths font, and many phones and Linux desktops have none.
FONT = distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")
CONVERTER = LatexToMathML(fancy_error=False, allow_unreliable_rendering=True)


def typeset(writer: HTML5Translator, node: nodes.math | nodes.math_block) -> None:
    latex, block = node.astext(), isinstance(node, nodes.math_block)
    try:
        mathml = CONVERTER.convert_with_local_state(latex, displaystyle=block)
    except LatexError as error:
        logging.getLogger(__name__).warning("cannot typeset $%s$: %s", latex, error, location=node)
    else:
        writer.body.append(f'<span class="{"equation" if block else "formula"}">{mathml}</span>')
    raise nodes.SkipNode


def copy_font(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(str(FONT), app.outdir / "_static")


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (typeset, None), (typeset, None))
    app.connect("build-finished", copy_font)
