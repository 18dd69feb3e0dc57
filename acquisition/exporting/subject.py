"""The animal, as archives of NWB files require it to be described."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..errors import InputError

_FORMS = {
    "id": (r"[^/\\]+", "a name with no slash"),
    "species": (
        r"[A-Z][a-z]* [a-z]+|http://purl\.obolibrary\.org/obo/NCBITaxon_\d+",
        "a Latin name, as in 'Mus musculus'",
    ),
    "sex": (r"[MFUO]", "M, F, U for unknown, or O for other"),
    "age": (r"P(?=\d)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?", "an ISO 8601 duration, such as P90D or P2Y6M"),
}


@dataclass(frozen=True)
class Subject:
    """The animal that was recorded, for `export` to NWB.

    Parameters
    ----------
    id : str
        The lab's name for it.
    species : str
        Its Latin name, such as ``"Mus musculus"``.
    sex : {"M", "F", "U", "O"}
        Male, female, unknown or other.
    age : str
        An ISO 8601 duration, such as ``"P90D"``.
    """

    id: str
    species: str
    sex: str
    age: str

    def __post_init__(self) -> None:
        for name, (pattern, form) in _FORMS.items():
            if not isinstance(value := getattr(self, name), str) or not re.fullmatch(pattern, value):
                given = "is not given" if not value else f"is {value!r}"
                raise InputError(f"The subject's {name} {given}. NWB archives need {form}.")
