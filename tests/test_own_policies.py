import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import osasim
from osasim.experiments.check_code import PolicyError

BAND = {"channels": {"p01": [0.2, 0.1, 0.4], "p11": [0.8, 0.9, 0.6]}, "slots": 200, "replications": 4}


def rewards(*policies, **keys):
    results = osasim.run(BAND | {"policies": list(policies)} | keys)
    table = results.replications.pivot(index="replication", columns="policy", values="reward")
    return [table[label].tolist() for label in results.policies], results


class Greedy:
    def choose(self, view):
        return int(view.belief.argmax())


class WinStay:
    def __init__(self, first=0):
        self.channel = first

    def choose(self, view):
        self.channels = view.channels
        return self.channel

    def observe(self, look):
        self.channel = look.channel if look.idle else (look.channel + 1) % self.channels


def test_a_score_function_is_compiled_and_takes_parameters():
    def curious(belief, age, looks, bonus=0.5):
        return belief + bonus * age / (1 + looks)

    (myopic, plain, exploring), results = rewards(
        "myopic", {"name": curious, "bonus": 0.0}, {"name": curious, "bonus": 0.5}
    )
    assert plain == myopic != exploring
    assert results.record["engine"] == "slotted"
    assert results.policies == ["myopic", "curious (bonus=0.0)", "curious (bonus=0.5)"]


def test_plain_python_runs_beside_compiled_policies():
    def uncompilable(belief):
        return sorted({"only": belief}.values(), key=repr)[0]

    (myopic, function, by_class, by_object), results = rewards(
        "myopic", uncompilable, Greedy, {"name": Greedy(), "label": "object"}
    )
    assert myopic == function == by_class == by_object
    assert results.record["engine"] == "slotted"
    assert [note.partition(":")[0] for note in results.notes if "plain Python" in note] == ["uncompilable"]


def test_an_object_hears_what_it_sensed():
    (own, built_in), _ = rewards(WinStay, "round-robin", channels={"count": 3, "p01": 0.2, "p11": 0.8})
    assert own == built_in


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda successes, looks: successes / looks, "never be NaN"),
        (lambda beleif: beleif, "did you mean 'belief'"),
        (lambda belief: belief + random.random(), "no seed controls"),
        (type("Far", (), {"choose": lambda self, view: 3}), "returned 3 in slot 0"),
        (type("Mute", (), {}), "no choose method"),
        ({"name": WinStay, "frist": 1}, "did you mean 'first'"),
    ],
)
def test_faulty_policies_are_refused(policy, message):
    with pytest.raises(osasim.InputError, match=message):
        rewards(policy)


def test_an_edit_to_a_policy_or_its_helper_takes_effect_and_nothing_else_compiles():
    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "osasim", "run", "s.toml", "--json", *arguments],
            capture_output=True,
            text=True,
            check=True,
        )
        return osasim.load_results(max(Path("results").iterdir())).summary["mean"][0], "Compiling" in done.stderr

    Path("s.toml").write_text('policies = ["mine.py:pick"]\n[channels]\np01 = [0, 1]\np11 = [0, 1]\n')
    Path("mine.py").write_text("import sign\n\ndef pick(channel):\n    return sign.of(channel)\n")
    Path("sign.py").write_text("FACTOR = 1\n\ndef of(value):\n    return FACTOR * value\n")
    assert run()[0] == 1
    assert run("--set", "channels.p01=[0,0,1]", "--set", "channels.p11=[0.5,0,1]", "--set", "slots=77") == (1, False)
    Path("sign.py").write_text("FACTOR = -1\n\ndef of(value):\n    return FACTOR * value\n")
    assert run()[0] == 0


def test_an_edit_to_a_helper_takes_effect_within_one_process():
    Path("mine.py").write_text(
        "import wanted\n\nclass Stay:\n    def choose(self, view):\n        return wanted.CHANNEL\n"
    )
    for channel in (0, 1):
        Path("wanted.py").write_text(f"CHANNEL = {channel}\n")
        (own,), _ = rewards("mine.py:Stay", channels={"p01": [0, 1], "p11": [0, 1]})
        assert own == [200 * channel] * 4


def test_the_checker_passes_good_policies_and_names_faults(command):
    assert osasim.check_policy(WinStay)["holds"].all()

    class Unseeded:
        def choose(self, view):
            return int(np.random.default_rng().integers(view.channels))

    class Shared:
        turns = 0

        def choose(self, view):
            Shared.turns = Shared.turns + 1 if view.slot else 0
            return Shared.turns % view.channels

    with pytest.raises(PolicyError, match="same seed gave other choices"):
        osasim.check_policy(Unseeded)
    with pytest.raises(PolicyError, match="depend on the others"):
        osasim.check_policy(Shared)
    Path("bad.py").write_text("class Bad:\n    def choose(self, view):\n        return -1\n")
    assert "returned -1" in command("check-policy", "bad.py:Bad", exit_code=1).output


@pytest.mark.parametrize("name", ["myopic", "random", "round-robin", "fixed", "genie"])
def test_built_in_policies_pass_the_checker(name):
    assert len(osasim.check_policy(name)) >= 4


def test_a_shipped_scenario_finds_a_policy_in_the_working_folder():
    Path("first.py").write_text("def first(channel):\n    return -channel\n")
    own, built_in = (
        osasim.run(osasim.load("quickstart", {"policies": [name]})) for name in ("first.py:first", "fixed")
    )
    assert own.replications["reward"].equals(built_in.replications["reward"])
