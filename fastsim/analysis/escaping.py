"""Users' text, made to stay text in a terminal, a spreadsheet, LaTeX or a plot."""

import unicodedata

_FORMULA_STARTS = ("=", "+", "-", "@")

_LATEX_SYMBOLS = {
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
    # After the \\ that ends a row, a bare [ or * would be read as its argument.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
    # TeX would join these with a neighbour: -- into a dash, '' into a quotation mark.
    **{symbol: f"{symbol}{{}}" for symbol in "-'"},
    **{symbol: symbol for symbol in "ßæÆœŒøØłŁ–—‘’“”"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "‖": r"$\|$",
    "²": "$^2$",
    "ₙ": "$_n$",
    "₁": "$_1$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "§": r"$^\S$",
    "λ": r"$\lambda$",
    "Λ": r"$\Lambda$",
}
# TeX names these letters as Unicode does, but for the spelling of lambda.
_LATEX_GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"
_LATEX_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def printable(text: str) -> str:
    """`text` with line breaks and other control characters written out, as in `\\n`."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def spreadsheet_text(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def plot_text(text: str) -> str:
    """`text` as a Matplotlib label that is neither parsed as mathematics nor left off a legend."""
    label = printable(text).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label


def latex_text(text: str) -> str:
    """`text` for pdflatex with no packages; a character that it lacks becomes its code point."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", printable(text))))


def _latex_character(character: str) -> str:
    if character in _LATEX_SYMBOLS:
        return _LATEX_SYMBOLS[character]
    if character.isascii():
        return character
    if character in _LATEX_GREEK:
        name = unicodedata.name(character).split()[-1]
        return f"$\\{name.title() if character.isupper() else name.lower()}$"
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[accent]}{{{letter}}}"
    return f"(U+{ord(character):04X})"
