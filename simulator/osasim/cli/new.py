import shlex
from pathlib import Path

import click


@click.command("new")
@click.argument("name")
@click.option("--from", "source", default="template", help="The shipped scenario or paper to copy; see osasim list.")
def command(name: str, source: str) -> None:
    """Write a commented scenario to NAME.toml, or a copy of a paper to the folder NAME."""
    from osasim.folders import claim_folder, write_new
    from osasim.papers.paper import shipped_papers
    from osasim.scenario.loading import find

    paper = shipped_papers().get(source)
    path = Path(name if paper or name.endswith(".toml") else f"{name}.toml")
    if paper:
        claim_folder(path)
        for file in filter(Path.is_file, paper.iterdir()):
            write_new(path / file.name, file.read_bytes())
    else:
        write_new(path, find(source).read_bytes())
    click.echo(f"Wrote {path}. Edit it, then: osasim {'reproduce' if paper else 'run'} {shlex.quote(path.as_posix())}")
