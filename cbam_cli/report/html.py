"""Fills in the templates. Whatever they are given is escaped."""

import base64
from typing import Any

import jinja2

from cbam_cli.text.words import encodable

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("cbam_cli.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.filters["png_url"] = lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}"


def rendered(template: str, **values: Any) -> str:
    return encodable(_templates.get_template(f"{template}.html.jinja").render(values))
