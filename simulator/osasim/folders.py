"""Where outputs go. `osasim_analysis.outputs` has the rule; to break it is bad input."""

from functools import partial
from itertools import count
from pathlib import Path

from osasim.errors import InputError
from osasim_analysis import outputs
from osasim_analysis.files import slug, write_atomically

claim_file = partial(outputs.claim_file, error=InputError)
claim_folder = partial(outputs.claim_folder, error=InputError)


def write_new(path: Path, content: bytes) -> None:
    claim_file(path)
    write_atomically(path, content)


def new_results_folder(name: str) -> Path:
    """Make results/NAME-1, or the first higher number that is free."""
    for number in count(1):
        folder = Path("results", f"{slug(name)}-{number}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        return folder
    raise AssertionError
