"""Numbers as spreadsheets write them, in any locale."""

import re
from unicodedata import category, normalize

_DIGITS = r"(?P<whole>\d*|[1-9]\d{0,2}(?P<group>[%s'’ ])(?:\d{2,3}(?P=group))*\d{3})"
_REST = r"(?:[%s](?P<fraction>\d*))?(?:[eE](?P<power>[+-]?\d{1,3}))?"
# By decimal mark. The other mark may group thousands.
_FORMS = {
    ".": re.compile(_DIGITS % "," + _REST % ".", re.ASCII),
    ",": re.compile(_DIGITS % "." + _REST % ",", re.ASCII),
}
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}  # accountants put a loss in brackets
_PARTS = re.compile(r"([^\d.,]*)([\d.,](?:.*[\d.,])?)([^\d.,]*)", re.ASCII)


def readings(text: str) -> dict[str, float]:
    """The value under each decimal mark that fits: none for text, and two for "1,234"."""
    parts = _PARTS.fullmatch(normalize("NFKC", text).replace("−", "-"))
    if not parts:
        return {}
    before, digits, after = parts.groups()
    marks = "".join(each for each in before + after if each != " " and category(each) != "Sc")
    sign = _SIGNS.get(marks.replace("%", "", 1))
    if sign is None:
        return {}
    found = {}
    for mark, form in _FORMS.items():
        if (number := form.fullmatch(digits)) and (number["whole"] or number["fraction"]):
            if number["group"] and number["power"]:  # 2.629E+03 has no thousands
                continue
            whole = re.sub(r"\D", "", number["whole"])
            power = int(number["power"] or 0) - 2 * ("%" in marks)
            found[mark] = float(f"{sign}0{whole}.{number['fraction'] or 0}e{power}")
    return found
