import csv
import json

import pytest
from support.logs import inspect_archive, inspect_header, jsonl, sample
from support.readers import SECRET, refusal, saved

from evalgap.files.zstd import zipfile
from evalgap.importing.results import import_results
from evalgap.readers.scores import read_scores


def imported(path, *scores, after=None, rung="eval", system=None, prefix="", **choice):
    text = import_results(
        path, "w", rung, scores=scores, prefix=prefix, system=system, after=after, **choice
    )
    assert "walrus" not in text
    if after:
        after.write_text(text)
    return list(csv.DictReader(text.splitlines()))


def cells(rows, *columns):
    return [",".join(row[column] for column in columns or ["accuracy"]) for row in rows]


def inspect_json(folder, samples, **header):
    return saved(
        folder, json.dumps(inspect_header(samples=samples, **header), indent=1), "run.json"
    )


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD, None]
)
def test_inspect_epochs_are_repeats_in_every_container(tmp_path, method):
    samples = [sample(10, "C"), sample(2, "I", 2), sample(2, "C")]
    path = (
        inspect_json(tmp_path, samples)
        if method is None
        else inspect_archive(tmp_path, samples, method)
    )
    assert cells(imported(path), "probe", "repeat", "accuracy") == ["2,0,1", "2,1,0", "10,0,1"]


def test_inspect_values_become_numbers_and_the_rest_is_never_zero(tmp_path):
    values = ["C", "I", "P", "N", True, "no", 0.25, "0.75", None, float("nan"), SECRET, [1, 0]]
    samples = [sample(at, value) for at, value in enumerate(values)]
    samples.append(sample(20, "I", error={"message": SECRET}))
    rows = imported(inspect_json(tmp_path, samples))
    assert cells(rows) == ["1", "0", "0.5", "0", "1", "0", "0.25", "0.75", *[""] * 5]
    assert cells(rows, "unscored")[7:] == ["", *["no score"] * 4, "error"]


def test_the_headline_scorer_is_accuracy_and_others_can_be_chosen(tmp_path):
    scores = {"style": {"value": {"stars": 4, "refused": False}}, "judge": {"value": "C"}}
    results = {"scores": [{"scorer": "style", "name": "stars"}], "headline": {"scorer": "judge"}}
    path = inspect_json(tmp_path, [sample(1, None, scores=scores)], results=results)
    assert cells(
        imported(path, "refusal=refused", "stars=style.stars"), "accuracy", "refusal", "stars"
    ) == ["1,0,4"]
    assert "not always from 0 to 1" in refusal(imported, path, "stars")
    assert "style.stars; style.refused; judge" in refusal(imported, path, "jugde")


def test_an_unfinished_inspect_run_is_read_with_a_warning(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("evalgap.importing.results._log.handlers", [caplog.handler])
    start = {"_journal/start.json": {"version": 2, "eval": {"task": "t"}}}
    assert cells(imported(inspect_archive(tmp_path, [sample(1, "C")], entries=start))) == ["1"]
    assert "did not finish" in caplog.text


def test_an_id_that_could_be_wording_is_hashed_the_same_in_every_run(tmp_path):
    names = [SECRET, "how-big-is-a-purple-walrus", "HumanEval/7"]
    runs = [imported(inspect_json(tmp_path, [sample(n, v) for n in names])) for v in "CI"]
    assert cells(runs[0], "probe") == cells(runs[1], "probe")
    assert "HumanEval/7" in cells(runs[0], "probe")


def document(number, which, **metrics):
    doc = {"question": SECRET, "key": f"k{number}"}
    return {
        "doc_id": number,
        "doc": doc,
        "target": 3,
        "filter": which,
        "metrics": list(metrics),
        **metrics,
    }


def test_two_filters_are_two_scores_of_one_probe(tmp_path):
    rows = [
        document(n, which, perplexity=-3.5, f1=[0, 1], acc=acc)
        for which, acc in (("strict", 0), ("loose", "1.0"))
        for n in (0, 1)
    ]
    path = jsonl(tmp_path, *rows)
    assert cells(imported(path), "probe", "accuracy") == ["doc-0,0", "doc-1,0"]
    assert cells(imported(path, "loose", id_field="key"), "probe", "accuracy") == ["k0,1", "k1,1"]
    older = [{k: v for k, v in row.items() if k not in ("filter", "metrics")} for row in rows]
    assert cells(imported(saved(tmp_path, json.dumps(older), "old.json"))) == ["0", "0"]
    assert ":5: the document has the id of an earlier" in refusal(
        imported, jsonl(tmp_path, *rows, *rows)
    )


def result(test, index, column=0, provider="p", prompt=SECRET, **fields):
    return {
        "testIdx": index,
        "promptIdx": column,
        "provider": {"id": provider},
        "prompt": {"label": prompt},
        "testCase": {"vars": {"q": f"{SECRET} {test}"}, "metadata": fields.pop("metadata", {})},
        "success": True,
        "score": 1,
        **fields,
    }


def promptfoo(folder, results):
    return saved(folder, json.dumps({"results": {"version": 3, "results": results}}), "out.json")


def test_promptfoo_errors_are_apart_from_failures(tmp_path):
    failed = {"success": False, "score": 0, "error": SECRET}
    by_grader = {"componentResults": [{"metadata": {"graderError": True}}]}
    results = [
        result(0, 0),
        result(1, 1, failureReason=1, **failed),
        result(2, 2, failureReason=2, **failed),
        result(3, 3, failureReason=1, gradingResult=by_grader, **failed),
        result(4, 4, gradingResult={"reason": "No assertions"}),
    ]
    assert cells(imported(promptfoo(tmp_path, results))) == ["1", "0", "", "", ""]


def test_promptfoo_repeats_keep_their_tests_number_when_rows_are_missing(tmp_path):
    results = [result(index // 2, index) for index in (0, 1, 4, 5, 7)]
    rows = imported(jsonl(tmp_path, *reversed(results)))
    assert cells(rows, "probe", "repeat") == [
        "test-1,0",
        "test-1,1",
        "test-3,0",
        "test-3,1",
        "test-4,0",
    ]


def test_promptfoo_columns_are_systems_and_a_prompt_can_be_chosen(tmp_path):
    columns = [(p, f"{SECRET} {n}") for p in ("a", "https://host.test/?key=walrus") for n in (1, 2)]
    path = promptfoo(
        tmp_path,
        [result(0, 0, at, *column, metadata={"id": "x1"}) for at, column in enumerate(columns)],
    )
    assert cells(imported(path), "system")[:2] == ["a prompt-1", "a prompt-2"]
    assert cells(imported(path, prompt=2), "system", "probe") == ["a,x1", "https://host.test/,x1"]


def test_two_runs_join_in_one_table_and_a_double_import_is_refused(tmp_path):
    table = tmp_path / "scores.csv"
    imported(inspect_json(tmp_path, [sample(1, "C"), sample(2, "C")]), after=table)
    path = inspect_archive(tmp_path, [sample(2, None), sample(1, "I")])
    imported(path, after=table, rung="production")
    scores = read_scores(table).pivot(index="probe", columns="rung", values="accuracy")
    assert scores.fillna(-1).to_numpy().tolist() == [[1, 0], [1, -1]]
    assert "scores.csv:2: the table has" in refusal(imported, path, after=table)
    assert "names its systems" in refusal(imported, path, after=table, system="other")
    assert len(imported(path, after=table, prefix="b-")) == 6


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"results": {}, "n-shot": {}}, "--log_samples"),
        (inspect_header(), "holds no samples"),
        (inspect_header(version=3), "Upgrade"),
        (inspect_header(samples=[sample(1, "C"), sample("1", "I")]), "two samples with one id"),
        ({"prompt": SECRET}, "no results of a known harness"),
    ],
)
def test_a_file_that_gives_no_scores_is_explained(tmp_path, content, words):
    assert words in refusal(imported, jsonl(tmp_path, content))


def test_appending_under_a_header_in_capitals_adds_no_second_column(tmp_path):
    text = "Format,Workload,Probe,Rung,Repeat,Accuracy,Unscored\n1,w,other,eval,0,1,\n"
    table = saved(tmp_path, text, "scores.csv")
    imported(inspect_json(tmp_path, [sample(1, "I")]), after=table)
    assert read_scores(table)["accuracy"].tolist() == [1, 0]


def test_a_score_given_on_an_error_stands(tmp_path):
    error = {"message": SECRET}
    samples = [sample(1, "C"), sample(2, "I", error=error), sample(3, None, error=error)]
    path = inspect_json(tmp_path, samples, eval={"task": "t", "config": {"score_on_error": True}})
    assert cells(imported(path)) == ["1", "0", ""]


def test_samples_that_were_stopped_early_are_unscored_rows(tmp_path, caplog):
    results = {"total_samples": 2, "early_stopping": {"early_stops": [{"id": 2, "epoch": 1}]}}
    rows = imported(inspect_json(tmp_path, [sample(1, "C")], results=results))
    assert cells(rows, "probe", "accuracy", "unscored") == ["1,1,", "2,,stopped early"]
    assert "1 of 2 samples" in caplog.text


@pytest.mark.parametrize("declared", [{"runtimeOptions": {"repeat": 2}}, {}])
def test_repeats_of_a_variable_with_several_values_are_found(tmp_path, declared):
    results = [
        {"testIdx": at, "success": city == "Oslo", "vars": {"city": city}}
        for at, city in enumerate(["Oslo", "Lima", "Oslo", "Lima", "Pune", "Pune"])
    ]
    rows = imported(jsonl(tmp_path, {"results": {"results": results}, **declared}))
    assert sorted(cells(rows, "probe", "repeat", "accuracy")) == [
        *("test-1,0,1", "test-1,1,1", "test-2,0,0", "test-2,1,0", "test-3,0,0", "test-3,1,0")
    ]


def graded(kind, reason, tokens=0, passed=False):
    part = {"assertion": {"type": kind}, "pass": passed, "score": int(passed), "reason": reason}
    grading = {"componentResults": [part | {"tokensUsed": {"total": tokens}}]}
    return {"success": passed, "vars": {"q": reason}, "gradingResult": grading}


@pytest.mark.parametrize(
    ("result", "accuracy"),
    [
        (graded("factuality", "connection refused"), ""),
        (graded("factuality", "Invalid category value: Z", 80), ""),
        (graded("factuality", "The two answers disagree.", 80), "0"),
        (graded("similar:dot", "connection refused"), ""),
        (graded("similar", "Similarity 0.00 is less than threshold 0.75"), "0"),
        (graded("model-graded-closedqa", "Model grader produced a malformed response:", 9), ""),
        (graded("context-recall", "Recall 0.00 is < 0.5"), "0"),
        (graded("contains", "Expected output to contain x"), "0"),
    ],
)
def test_a_grader_that_failed_is_told_from_one_that_said_no(tmp_path, result, accuracy):
    assert cells(imported(jsonl(tmp_path, result))) == [accuracy]


def test_a_grader_that_never_counts_tokens_is_believed(tmp_path):
    results = graded("factuality", "Same.", passed=True), graded("factuality", "Not the same.")
    assert cells(imported(jsonl(tmp_path, *results))) == ["1", "0"]
