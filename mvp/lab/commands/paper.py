"""The flags that shape figures and tables for a paper. Reports and sweeps share them."""

from collections.abc import Sequence
from dataclasses import dataclass

from mvp.lab.grid import suggest
from mvp.settings import check, require, setting


@dataclass(frozen=True, kw_only=True)
class Paper:
    width: float = setting(
        0.0, "Write PDF figures this many inches wide, such as 3.25 or 6.75.", least=0, most=30
    )
    rename: tuple[str, ...] = setting(
        (), "Pairs of a method's name and the name to show.", metavar="OLD NEW [...]"
    )
    order: tuple[str, ...] = setting(
        (), "The methods to show first, by either name.", metavar="NAME [...]"
    )

    def __post_init__(self) -> None:
        check(self)
        require(not 0 < self.width < 2.5, f"--width is in inches, from 2.5 up, not {self.width:g}")
        require(
            len(self.rename) % 2 == 0,
            "--rename takes pairs, OLD NEW; put quotes around a name that has spaces",
        )

    def names(self, methods: Sequence[str]) -> dict[str, str]:
        """Each method and the name to show, in the order to show them."""
        new = dict(zip(self.rename[::2], self.rename[1::2], strict=True))
        for old in new:
            require(old in methods, f"--rename: no method is {old!r}; {suggest(old, methods)}")
        shown = {method: new.get(method, method) for method in methods}
        require(len(set(shown.values())) == len(shown), "--rename gives two methods one name")
        by_name = {old: old for old in shown} | {name: old for old, name in shown.items()}
        for name in self.order:
            require(name in by_name, f"--order: no method is {name!r}; {suggest(name, [*by_name])}")
        return {old: shown[old] for old in [*(by_name[name] for name in self.order), *methods]}
