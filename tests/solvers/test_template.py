import pytest

from lofty import DataError, RunFailed
from lofty.solvers.command import Command
from lofty.solvers.template import Template


@pytest.fixture
def command(tmp_path):
    def make(deck, *args):
        (tmp_path / "deck").write_text(deck)
        (tmp_path / "run").mkdir(exist_ok=True)
        script = """echo "$@" > args; echo '{"y": 1}' > results.json"""
        return Command(
            ("sh", "-c", script, "sh", *args), ("a", "b"), ("y",), tmp_path, Template(tmp_path / "deck")
        )

    return make


@pytest.mark.parametrize(
    ("deck", "text", "written"),
    [
        ("{{a:8.4f}}{{b}}", "-12.34573", -12.3457),
        ("{{ a:10.2E }}|{{b:4}}", " -1.23E+01|   3", -12.3),
        ("{{a:5d}}{{b:<3d}}|", "  -123  |", -12),
        ("{{a:1.3f}} {{a:.1f}} {{a}}", "-12.300 -12.3 -12.3", -12.3),
        ("{{a}} {{ x | y:3 }}", "-12.345678 {{ x | y:3 }}", -12.345678),
    ],
)
def test_a_point_is_stored_as_its_deck_holds_it(command, tmp_path, deck, text, written):
    solver = command(deck)
    solver.check()
    point = solver.as_written({"a": -12.345678, "b": 3.0})
    assert point == solver.as_written(point) == {"a": written, "b": 3}
    solver.run(point, tmp_path / "run")
    assert (tmp_path / "run/deck").read_text() == text


def test_an_argument_takes_a_format_too(command, tmp_path):
    solver = command("", "--a={a:.2f}", "jq {b: 1}")
    assert solver.as_written({"a": 1.239, "b": 1.239}) == {"a": 1.24, "b": 1.239}
    solver.run({"a": 1.24, "b": 0}, tmp_path / "run")
    assert (tmp_path / "run/args").read_text() == "--a=1.24 jq {b: 1}\n"


@pytest.mark.parametrize("field", ["a:F8.4", "a:.1%", "a:,.2f", "a:8.4d", "c:8.4f"])
def test_a_wrong_field_is_refused_before_any_run(command, field):
    with pytest.raises(DataError, match=field):
        command("{{b}} {{" + field + "}}").check()


def test_a_number_never_shifts_a_decks_columns(command, tmp_path):
    with pytest.raises(RunFailed, match="too wide"):
        command("{{a:8.4f}}").run({"a": 1234.5, "b": 0}, tmp_path / "run")
