"""The options for reading files, and the part of them that a saved model keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gpudisc.tables.parsing.cells import MISSING_NUMBER, spelling_key
from gpudisc.tables.parsing.number_formats import NumberFormat


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file: what the user said, and what other files of the same data showed."""

    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    sheet: str | None = None
    missing: tuple[str, ...] | None = None  # more missing cells; with none or "", NA is a label
    drop_missing: bool = False
    no_header: bool = False
    number_formats: Mapping[str, NumberFormat] = field(
        default_factory=dict
    )  # by `spelling_key` of the name
    widths: tuple[int, ...] = ()  # how many columns a file with no header may have

    def for_model(self, features: Sequence[str], target: str) -> dict[str, Any]:
        """What a saved model keeps of these options, so that `score` reads its columns alike."""
        forms = {name: self.number_formats.get(spelling_key(name)) for name in features}
        numbers = {name: asdict(form) for name, form in forms.items() if form}
        for form in numbers.values():
            del form["origin"]
        widths, places = list(self.widths), [*features, target]
        if widths and all(map(str.isdecimal, places)) and max(places, key=int) == target:
            widths.append(widths[0] - 1)  # a last column can be left out without moving the others
        return {"missing": self.missing, "numbers": numbers, "widths": widths}

    def as_in_model(self, extras: Mapping[str, Any]) -> "ReadOptions":
        """These options, with the number formats and widths that `for_model` gave."""
        number_formats = {
            spelling_key(name): NumberFormat(**form, origin="the model's training data")
            for name, form in extras.get("numbers", {}).items()
        }
        widths = tuple(extras.get("widths", ())) if self.no_header else ()
        return replace(self, number_formats=number_formats, widths=widths)

    @property
    def missing_numbers(self) -> frozenset[str]:
        """The cells that stand for a missing number."""
        return frozenset({"", *MISSING_NUMBER, *(self.missing or ())})
