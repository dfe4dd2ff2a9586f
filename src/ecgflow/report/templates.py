"""Pages from templates. In HTML, every value is escaped."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape


def render(package: str, template: str, /, **values: Any) -> str:
    """Fill a template in that package's folder. It may extend `base.html`."""
    page = _templates(package).get_template(template).render(**values)
    return page.encode(errors="replace").decode()  # A file's name may hold bytes that are no text.


@cache
def _templates(package: str) -> Environment:
    """Kept, since compiling a template takes longer than labelling a short recording."""
    return Environment(
        loader=ChoiceLoader([PackageLoader(package, "."), PackageLoader("ecgflow.report", ".")]),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
