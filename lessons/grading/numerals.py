"""One number, as people type it: `≈ 1.073`, `w = 2.5 × 10^-3` or `23,589 transitions`."""

import math
import re
import unicodedata

from mvp.settings import require

NUMBER = re.compile(
    r"""
    [^\d+-]*?                                      # words, such as "about"
    (?P<sign>[-+]?) \s*
    (?P<digits> \d+ (?:[.,]\d+)* | \.\d+ ) \.?
    (?: (?: e | \s*[x×·]\s*10\s*\^?\s* ) \(? (?P<exponent>[-+]?\d+) \)? )?
    (?: \s*/\s* (?P<divisor>[1-9]\d*) )?
    \D*                                            # a unit
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A word processor's signs, and those of Markdown and LaTeX.
PLAIN = {"−": "-", "–": "-", "**": "", "*": "×", r"\times": "×", r"\cdot": "×", r"\approx": "≈"}


def read_number(typed: str) -> list[float]:
    """What it can mean. That is one number, unless a comma may be a point or divide thousands."""
    text = unicodedata.normalize("NFKC", typed).replace("10**", "10^")
    for sign, plain in PLAIN.items():
        text = text.replace(sign, plain)
    text = re.sub(r"[{}`$]|(?<=\S)\s+\([^()]*\)\W*$", "", text)  # and a last remark in brackets
    results = [part for part in re.split("[=≈]", text) if re.search(r"\d", part)]
    found = NUMBER.fullmatch(results[-1].strip()) if results and len(text) < 500 else None
    values = _values(found) if found else []
    require(
        values and all(map(math.isfinite, values)),
        f"“{typed[:40]}” is not a number. Write only a number, such as 0.1234.",
    )
    return values


def _values(found: re.Match[str]) -> list[float]:
    sign, exponent, divisor = found["sign"], found["exponent"] or 0, float(found["divisor"] or 1)
    return [float(f"{sign}{one}e{exponent}") / divisor for one in _without_commas(found["digits"])]


def _without_commas(digits: str) -> list[str]:
    readings = []
    if re.fullmatch(r"\d*[.,]?\d+", digits):
        readings.append(digits.replace(",", "."))
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        readings.append(digits.replace(",", ""))
    return readings
