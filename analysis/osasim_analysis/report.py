"""One self-contained HTML page for some results, with its tables as CSV and LaTeX beside it."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from osasim_analysis import plotting
from osasim_analysis.export import readable, to_csv, to_latex
from osasim_analysis.outputs import write_derived
from osasim_analysis.style import file_content
from osasim_analysis.tables import ResultTables

_PAGE_ROWS, _NOTEBOOK_ROWS = 500, 30
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("osasim_analysis"), autoescape=True, trim_blocks=True)


def write_report(results: ResultTables, page: str | Path) -> list[Path]:
    """Returns the files written: the page, then the tables."""
    page = Path(page)
    tables = {name: results.tables[name] for name in ("summary", "differences") if len(results.tables[name])}
    shown = {name: readable(table) for name, table in tables.items()}
    figures = {name: _as_address(figure) for name, figure in plotting.figures(results).items()}
    html = _TEMPLATES.get_template("report.html").render(
        record=results.record, tables=shown, figures=figures, limit=_PAGE_ROWS
    )
    contents = {page.name: html.encode()}
    for name, table in tables.items():
        contents[f"{page.stem}-{name}.csv"] = to_csv(table).encode()
        contents[f"{page.stem}-{name}.tex"] = to_latex(shown[name]).encode()
    return write_derived(page.parent, contents, results.is_unrecorded(page, "report.html"))


def notebook_view(results: ResultTables) -> str:
    template = _TEMPLATES.get_template("notebook.html")
    return template.render(record=results.record, summary=readable(results.summary), limit=_NOTEBOOK_ROWS)


def _as_address(figure: Any) -> dict[str, Any]:
    return {
        "source": f"data:image/png;base64,{base64.b64encode(file_content(figure, 'png')).decode()}",
        "inches": figure.get_figwidth(),
    }
