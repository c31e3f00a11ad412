import json

import pytest

from tests.fingerprints import FILE, RUNS, fingerprints


@pytest.mark.parametrize("name", RUNS)
def test_whole_runs_give_the_numbers_that_they_always_gave(name):
    assert fingerprints(name) == json.loads(FILE.read_text())[name]
