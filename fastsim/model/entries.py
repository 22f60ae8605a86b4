"""The laws of Z's entries, each of unit variance, with the traits that methods rely on."""

from typing import NamedTuple


class Entries(NamedTuple):
    """`gaussian` entries look the same in every basis, and `signs` are ±1.

    `heavy_tailed` ones take degrees of freedom, and fall outside the mean-field theory.
    """

    name: str
    gaussian: bool = False
    signs: bool = False
    heavy_tailed: bool = False


ENTRIES = {
    entries.name: entries
    for entries in (
        Entries("gaussian", gaussian=True),
        Entries("rademacher", signs=True),
        Entries("uniform"),
        Entries("student_t", heavy_tailed=True),
    )
}
