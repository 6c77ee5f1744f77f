"""Self-contained HTML pages, from the templates beside this file. All text is escaped."""

import math
from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

MISSING = "–"


def number(value: float | None, sign: str = "-", like: float | None = None) -> str:
    """About three significant digits, or the decimals of `like`. A dash if undefined."""
    if value is None or not math.isfinite(value):
        return MISSING
    value = round(float(value), 9)  # so that the order of a sum never decides a tie
    size = abs(value if like is None else like)
    decimals = 0 if size >= 100 else 1 if size >= 10 else 2
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _embedded(png: bytes) -> str:
    return f"data:image/png;base64,{b64encode(png).decode()}"


def render_page(template: str, **values: object) -> str:
    """Fill a template that extends `base.html`, which needs `title`.

    Templates have the filters `number` and `embedded` (PNG bytes to an address).
    """
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "embedded": _embedded}
    return environment.get_template(template).render(values)
