"""The mistakes that people make each get one message that names the cause."""

from pathlib import Path

import pytest

import osasim
from osasim.channels.matrix_file import read_matrix
from osasim.errors import InputError
from osasim.scenario import parse_assignments

FAULTY = """\
def unknown_name(belief):
    return belief + bonus
def no_return(belief):
    belief + 1
def some_returns(belief):
    if belief < 0.6:
        return belief
class Typo:
    def choose(self, view):
        return view.beliefs.argmax()
class Observer:
    def choose(self, view):
        return 0
    def observe(self):
        pass
class Unborn(Typo):
    def __init__(self):
        1 / 0
"""


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unknown_name", "unknown_name raised NameError at mine.py, line 2: name 'bonus'"),
        ("no_return", "no_return at mine.py, line 3 returned None; it must return one number"),
        ("some_returns", "some_returns at mine.py, line 5 returned None"),
        ("Typo", "Typo.choose raised AttributeError at mine.py, line 10"),
        ("Observer", "Observer.observe at mine.py, line 14 must take (self, look)"),
        ("Unborn", "Unborn.__init__ raised ZeroDivisionError at mine.py, line 18"),
    ],
)
def test_a_faulty_policy_is_named_with_its_line_and_leaves_no_folder(command, name, message):
    Path("mine.py").write_text(FAULTY)
    Path("mine.toml").write_text(f'extends = "quickstart"\npolicies = ["mine.py:{name}"]')
    assert message in command("run", "mine.toml", exit_code=2).output
    assert not any(Path().glob("results/*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu quickstart", "did you mean 'run'?"),
        ("run quickstart --set policies=optimal", "did you mean 'dp'?"),
        ("run quickstart --set p01=0.3", "did you mean channels.p01?"),
        ("run quickstart --set users=2", "users = 2: must be a table"),
        ("run quickstart --set channels.p01=0,3", "must be a number"),
        ("run quickstart --set sweep.seed={from=0,to=99} --set replications=10000000", "the limit is 100,000,000"),
        ("run quickstart --set policies=myopic --set figure.y=dealy -o kept", "The tables are in kept"),
    ],
)
def test_a_slip_on_the_command_line(command, arguments, message):
    assert message in command(*arguments.split(), exit_code=2).output


def test_numbers_with_points_make_a_list_without_brackets():
    assert parse_assignments(["a=0.1,0.2", "b=0,2", "c=1,000.5"]) == {"a": [0.1, 0.2], "b": "0,2", "c": "1,000.5"}


@pytest.mark.parametrize("row", ["1/2,1/2", "50%,50%", "#REF!,0.5", "#N/A,#N/A", "NA,NA"])
def test_a_first_row_that_fails_to_be_numbers_is_no_title(row):
    Path("rows.csv").write_text(f"Wear\n{row}\n0,1\n")
    with pytest.raises(InputError, match="line 2 has"):
        read_matrix(Path("rows.csv"))


def test_from_python_the_exception_of_a_policy_is_kept():
    class Faulty:
        def choose(self, view):
            raise KeyError("mine")

    with pytest.raises(InputError) as refusal:
        osasim.run(osasim.load("quickstart", {"policies": [Faulty]}))
    cause = refusal.value
    while cause.__cause__:
        cause = cause.__cause__
    assert isinstance(cause, KeyError)


def test_a_choice_may_be_typed_in_any_case():
    typed = osasim.load("queue", {"traffic.arrivals": "Poisson", "mac.protocol": "ALOHA", "ties": "First", "name": "Q"})
    assert (typed.traffic.arrivals, typed.mac.protocol, typed.ties, typed.name) == ("poisson", "aloha", "first", "Q")


def test_an_interrupted_run_says_how_to_resume(caplog, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("osasim.experiments.run.assemble", interrupt)
    with caplog.at_level("INFO", "osasim"), pytest.raises(KeyboardInterrupt):
        osasim.run(osasim.load("quickstart", {"policies": ["myopic"]}), "my study")
    assert "-o 'my study'" in caplog.text


def test_a_row_for_each_of_many_users_is_left_to_the_file(command):
    Path("crowd.toml").write_text('extends = "quickstart"\npolicies = ["random"]\nreplications = 2\nusers.count = 100')
    printed = command("run", "crowd.toml").output
    assert "fairness" in printed
    assert "throughput_user" not in printed
    assert "summary.csv has all of it" in printed
