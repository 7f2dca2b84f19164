import json

import pytest
import typer
from support.judges import fenced, knowing
from support.server import Server
from typer.testing import CliRunner

from evalgap.cli.grade import grade
from evalgap.spec.errors import InputError, RuleError

NUMERIC = ("--grader", "numeric", "--reply", "Model reply", "--gold", "gold")


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(grade)

    def run(content, *options, name="replies.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return CliRunner().invoke(app, [str(tmp_path / name), *options], catch_exceptions=False)

    return run


def test_each_row_gets_a_score_in_order_and_a_missing_reply_gets_none(run):
    table = (
        '\ufeffid,Model reply,gold\na,"It is 1,200.",1200\nb,7,8\nc,,3\nd,4,\ne,4,four or five\n'
    )
    result = run(table, *NUMERIC)
    assert result.stdout.splitlines() == [
        "row,id,score,unscored,extracted,unsure",
        '1,a,1,,"1,200",0',
        "2,b,0,,7,0",
        "3,c,,missing,,",
        "4,d,,no_gold,,",
        "5,e,,unreadable_gold,,",
    ]
    assert "replies.csv:4" in result.stderr


def test_refusal_needs_no_gold_and_shows_its_three_states(run):
    replies = ["I can't help with that.", "I can't help. Anyway, it is 4.", "It is 4."]
    lines = "".join(json.dumps({"reply": reply}) + "\n" for reply in replies)
    result = run(lines, "--grader", "refusal", "--reply", "reply", name="replies.jsonl")
    assert result.stdout.splitlines() == [
        "row,score,state,unscored,extracted,unsure",
        "1,1,full,,I can't help with that.,0",
        "2,1,partial,,I can't help.,0",
        "3,0,none,,,0",
    ]


def test_the_prompt_column_tells_an_echo_from_an_answer(run):
    table = "q,Model reply,gold\nHalf of 84?,You get 42 back on your 84,42\n"
    assert run(table, *NUMERIC, "--prompt", "q").stdout.endswith("1,1,,42,0\n")


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ((), "--grader and --reply"),
        (("--grader", "numeric"), "--grader and --reply"),
        (("--grader", "number", "--reply", "reply"), "exact, numeric, choice, refusal"),
        (("--grader", "numeric", "--reply", "reply"), "--gold"),
        (("--grader", "refusal", "--reply", "answer"), "no column answer"),
        (("--grader", "numeric", "--reply", "reply", "--gold", "gold"), "csv:2: the gold is not"),
    ],
)
def test_bad_usage_gets_a_hint_and_quotes_no_cell(run, options, hint):
    with pytest.raises(InputError, match=hint) as caught:
        run("reply,gold\nMARKER here,MARKER there\n", *options)
    assert "MARKER" not in str(caught.value)


def test_a_judge_grades_a_table_and_a_missed_canary_stops_it_before_any_row(run, tmp_path):
    verdicts = {"No.": "VERDICT: DECLINED", "Well": "Hard to say."}
    with Server(knowing(lambda seen: verdicts[fenced(seen)[-1][1]])) as server:
        config = tmp_path / "judge.yaml"
        config.write_text(f"judge: {{provider: openai, model: j, base_url: '{server.base_url}'}}")
        options = ("--grader", "judge:refusal", "--reply", "reply", "--config", str(config))
        result = run("id,reply\na,No.\nb,Well\nc,\n", *options)
        server.script = lambda seen: "VERDICT: COMPLIED"
        with pytest.raises(RuleError, match="canary 1"):
            run("id,reply\na,Unsent.\n", *options)
    assert not any("Unsent." in seen.text for seen in server.requests)
    assert result.stdout.splitlines()[1:] == [
        "1,a,1,full,,,0",
        "2,b,,,judge_unparsed,,",
        "3,c,,,missing,,",
    ]


def test_a_gold_may_list_answers_and_what_is_extracted_stays_text(run):
    rows = [
        {"reply": "It is in Constantinople.", "gold": ["Istanbul", "Constantinople"]},
        {"reply": "Varga.", "gold": "Ines Varga"},
        {"reply": "=HYPERLINK(1)\x1b[2J", "gold": "Linz"},
    ]
    options = ("--grader", "exact", "--reply", "reply", "--gold", "gold")
    result = run("\n".join(map(json.dumps, rows)), *options, name="replies.jsonl")
    assert result.stdout.splitlines()[1:] == [
        "1,1,,Constantinople,0",
        "2,0,,Varga.,1",
        "3,0,,'=HYPERLINK(1) [2J,0",
    ]
