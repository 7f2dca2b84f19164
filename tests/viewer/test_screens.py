"""In Chromium: what looks saved is saved, every slip has an undo, and no screen misleads."""

import re
import shutil

import pytest
from playwright.sync_api import expect
from support.browsing import IN_CHROMIUM, go, press, serving, viewing, visit
from support.drafts import evalgap, scores_of
from support.screens import screens_workspace
from support.viewing import add_drafts, colleague, merge, work_in
from support.workspaces import User

from evalgap.decisions.records import by_grade
from evalgap.registry.store import Registry
from evalgap.workspace.outputs import AuditFiles

pytestmark = IN_CHROMIUM


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        made = screens_workspace(tmp_path_factory.mktemp("screens") / "work", patch)
        add_drafts(made.root)
        colleague(made.audit("fixed"), patch)
        work_in(made.audit("fixed"), patch)
        yield made


@pytest.fixture(scope="module")
def page(workspace, tmp_path_factory):
    user = User(workspace.root.parent / "home", workspace.root)
    with viewing(user, ["evalgap", "view", "fixed"], tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture(autouse=True)
def no_decisions(workspace):
    for saves in ("corrections", "labels"):
        for folder in workspace.root.glob(f"audits/*/{saves}"):
            shutil.rmtree(folder)


def probe_of_kind(folder, kind, laddered=True):
    """`kind` says how support/screens.py answers it in production."""
    rows = scores_of(folder.path)
    with_ladder = {row["probe"] for row in rows if row["rung"] == "plain"}
    names = sorted({row["probe"] for row in rows if int(row["probe"][4:]) % 6 == kind})
    return next(name for name in names if (name in with_ladder) == laddered)


def standing(decisions):
    return {grade: said.scores for grade, said in by_grade(decisions).items() if said.standing}


def labels(folder):
    return {name: scores for (_, name), scores in standing(AuditFiles(folder).labels).items()}


def corrections(folder):
    return list(standing(AuditFiles(folder).corrections).values())


def correct(page, reason, score=None):
    page.keyboard.press("c")
    if score is not None:
        page.get_by_label("Score").fill(str(score))
    page.get_by_label("Reason").fill(reason)


def test_a_changed_label_is_stored_in_whatever_order_it_is_given(workspace, page):
    folder = workspace.audit("fixed")
    visit(page, "/sample")
    press(page, "n", "n")
    press(page, "b")
    press(page, "y", "s")
    assert labels(folder) == {"accuracy": [1], "refusal": [0]}
    press(page, "u")
    assert labels(folder) == {"accuracy": [0], "refusal": [0]}
    press(page, "u")
    assert labels(folder) == {}
    page.locator(".question").nth(1).get_by_text("Yes").click()
    with page.expect_navigation():
        page.locator(".question").nth(0).get_by_text("No").click()
    assert labels(folder) == {"accuracy": [0], "refusal": [1]}


def test_a_mark_on_a_scale_is_one_key(workspace, page):
    visit(page, "/sample?audit=pair")
    press(page, "y", "n", "4")
    assert labels(workspace.audit("pair"))["clarity"] == [0.75]


def test_mending_a_reason_keeps_the_score_and_can_be_undone(workspace, page):
    folder = workspace.audit("fixed")
    visit(page, f"/probes/{probe_of_kind(folder, 1)}")
    correct(page, "It is rihgt")
    press(page, "Enter")
    page.keyboard.press("c")
    expect(page.get_by_label("Score")).to_have_value("1")
    expect(page.get_by_label("Reason")).to_have_value("It is rihgt")
    page.get_by_label("Reason").fill("It is right")
    press(page, "Enter")
    expect(page.locator(".chosen .correction")).to_contain_text("It is right")
    assert corrections(folder) == [[1]]
    press(page, "u")
    expect(page.locator(".chosen .correction")).to_contain_text("It is rihgt")


def test_a_stale_tab_or_a_refusal_saves_nothing_and_loses_nothing(workspace, page):
    folder = workspace.audit("fixed")
    name = probe_of_kind(folder, 1)
    visit(page, f"/probes/{name}")
    evalgap(
        "labels", "set", "fixed", name, "--rung", "production", "--score", "0", "--reason", "No"
    )
    for score, problem in [(1, "lead gave 0"), (0.5, "0 or 1")]:
        if not page.get_by_role("dialog").is_visible():
            correct(page, "A long reason")
        page.get_by_label("Score").fill(str(score))
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(problem)
        expect(page.get_by_label("Reason")).to_have_value("A long reason")
        assert corrections(folder) == [[0]]


def test_an_answer_that_is_refused_does_not_show_as_given(workspace, page):
    visit(page, "/sample")
    with workspace.audit("fixed").alone():
        page.keyboard.press("y")
        expect(page.locator(".answers .problem")).to_contain_text("Not saved")
    assert page.locator(":checked").count() == 0


def test_unsure_has_a_way_back_and_refills_when_a_grade_is_taken_back(workspace, page):
    folder = workspace.audit("pair")
    visit(page, "/unsure?audit=pair")
    first = page.locator(".heading code").inner_text()
    press(page, "n")
    press(page, "b")
    expect(page.locator(".heading code")).to_have_text(first)
    press(page, "y")
    assert corrections(folder) == [[1]]
    while page.locator(".question").count():
        press(page, "y")
    evalgap("grade", "pair")
    assert not any(row["meta_unsure"] for row in scores_of(folder.path))
    evalgap("labels", "unset", "pair", first, "--rung", "production")
    visit(page, "/unsure?audit=pair")
    expect(page.locator(".heading code")).to_have_text(first)


def test_a_rejected_draft_can_be_had_back(workspace, page):
    def statuses():
        facts = Registry.at(workspace.root).facts()
        return [probe.status for probe in facts if probe.id.startswith("draft")]

    visit(page, "/drafts")
    press(page, "x")
    press(page, "u")
    assert statuses() == ["draft", "draft"]
    press(page, "x")
    assert statuses() == ["retired", "draft"]
    page.locator("#decided summary").click()
    with page.expect_navigation():
        page.get_by_role("button", name="Reopen").click()
    assert statuses() == ["draft", "draft"]


def test_a_disagreement_shows_the_reply_and_leads_to_its_label(page):
    visit(page, "/sample")
    reply = page.locator(".box.chosen .text").inner_text().splitlines()[-1].split("] ")[-1]
    press(page, "y", "y")
    go(page, "Disagreements")
    expect(page.locator("a.item").first).to_contain_text(reply)
    press(page, "j", "Enter")
    expect(page.locator(".reply.chosen .labelled").last).to_contain_text("Labelled yes by lead")


def test_a_probe_with_two_rungs_blames_no_one_step_and_next_never_fails(workspace, page):
    visit(page, f"/probes/{probe_of_kind(workspace.audit('pair'), 1, False)}?audit=pair")
    expect(page.locator(".reply.chosen header")).to_contain_text("differs from eval")
    assert not re.search("flips here|user's own wording", page.locator("main").inner_text())
    two_rungs = probe_of_kind(workspace.audit("waves"), 5, laddered=False)
    visit(page, f"/probes/{two_rungs}?audit=waves&compare=tooled")
    expect(page.get_by_text("was not sent on tooled")).to_be_visible()
    assert page.locator(".reply").count() == 2


def test_compare_then_next_walks_over_probes_that_lack_the_rung(workspace, page):
    first = probe_of_kind(workspace.audit("waves"), 0)
    visit(page, f"/probes/{first}?audit=waves&compare=tooled")
    while not page.get_by_text("was not sent on tooled").count():
        press(page, "j")
    assert page.locator(".reply").count() == 2


def test_a_list_of_marked_replies_opens_on_the_reply_that_has_the_mark(workspace, page):
    name = probe_of_kind(workspace.audit("fixed"), 1)
    which = ("--rung", "tooled", "--repeat", "1", "--score", "0", "--reason", "It is rude")
    evalgap("labels", "set", "fixed", name, *which)
    visit(page, "/probes?only=corrected")
    press(page, "j", "Enter")
    expect(page.locator(".reply.chosen")).to_contain_text("It is rude")
    expect(page.locator(".reply.chosen h2")).to_contain_text("tooled")
    expect(page.locator(".reply.chosen > header")).to_be_in_viewport(ratio=1)


def test_a_probe_opens_on_the_repeat_that_flipped_and_no_score_is_no_flip(workspace, page):
    folder = workspace.audit("fixed")
    rows = [row for row in scores_of(folder.path) if row["rung"] == "production"]
    flaky = next(
        row["probe"]
        for row in rows
        if (int(row["probe"][4:]) % 6, row["repeat"], row["accuracy"]) == (0, "1", "0")
    )
    visit(page, f"/probes/{flaky}?flipped=gap")
    expect(page.locator(".reply.chosen")).to_contain_text("flips here")
    assert "repeat=1" in page.url
    visit(page, f"/probes/{probe_of_kind(folder, 4)}?dimension=refusal")
    expect(page.get_by_text("unscored:").first).to_be_attached()
    assert page.get_by_text("flips here").count() == 0


def test_the_mark_is_where_the_grader_read(workspace, page):
    visit(page, f"/probes/{probe_of_kind(workspace.audit('fixed'), 3)}?rung=production")
    assert "The answer is <mark>" in page.locator(".reply.chosen .answer > .text").inner_html()


def test_a_link_holds_its_audit_draw_and_rung(workspace, page):
    visit(page, f"/probes/{probe_of_kind(workspace.audit('waves'), 1)}?audit=waves&rung=production")
    page.keyboard.press("ArrowLeft")
    link = page.url
    assert {"audit=waves", "rung=plain"} <= set(link.partition("?")[2].split("&"))
    page.goto(link)
    expect(page.locator(".reply.chosen h2")).to_contain_text("plain")
    expect(page.get_by_text("which the link names")).to_be_visible()
    page.goto(re.sub(r"draw=\w+", "draw=00000000", link))
    expect(page.get_by_text("made for another draw")).to_be_visible()


@pytest.mark.parametrize("word", ["quokka", "wombat"])
def test_search_covers_steps_and_state_of_the_chosen_system(page, word):
    for system, probes in [("chatty", 24), ("terse", 0)]:
        visit(page, f"/probes?system={system}")
        page.get_by_label("Search").fill(word)
        press(page, "Enter")
        assert page.locator("a.item").count() == probes


def test_replies_show_as_soon_as_they_are_pulled(workspace, page, tmp_path):
    folder = workspace.audit("fixed")
    # The journal, and the copy from which this machine would restore it.
    journals = workspace.root.rglob(f"*{AuditFiles(folder).draw.id}*.jsonl")
    moved = {path: path.rename(tmp_path / str(n)) for n, path in enumerate(list(journals))}
    visit(page, f"/probes/{probe_of_kind(folder, 5)}")
    sealed = page.get_by_text("Sealed", exact=True).count()
    for path, away in moved.items():
        away.rename(path)
    page.reload()
    assert (bool(sealed), page.get_by_text("Sealed", exact=True).count()) == (True, 0)


def test_long_code_under_arabic_reads_left_to_right_and_can_be_enlarged(workspace, page):
    visit(page, f"/probes/{probe_of_kind(workspace.audit('fixed'), 1)}")
    card = page.locator(".reply.chosen")
    style = card.locator(".answer code").evaluate(
        "code => [getComputedStyle(code).direction, getComputedStyle(code).fontFamily]"
    )
    assert (style[0], "monospace" in style[1]) == ("ltr", True)
    expect(card.locator("mark")).not_to_be_in_viewport()
    page.keyboard.press("a")
    expect(card.locator("mark")).to_be_in_viewport()
    page.keyboard.press("e")
    assert card.bounding_box()["width"] > 0.9 * page.viewport_size["width"]
    page.keyboard.press("Escape")
    clipped = "all => all.some(part => part.scrollHeight > part.clientHeight + 1)"
    assert page.locator(".removed").count() and not page.locator(".removed").evaluate_all(clipped)


def test_two_clones_decide_the_same_replies_and_merge(workspace, page):
    lead = workspace.audit("fixed")
    ana = type(workspace)(workspace.root.parent / "ana").audit("fixed")
    name = probe_of_kind(lead, 1)

    def decide(tab, score, answer, item=None):
        visit(tab, "/sample")
        first = tab.locator("[name=item]").input_value()
        visit(tab, f"/sample?item={item or first}")
        press(tab, answer, "n")
        visit(tab, f"/probes/{name}")
        correct(tab, f"It deserves {score}", score)
        press(tab, "Enter")
        visit(tab, "/drafts?draft=draft-1")
        press(tab, "a")
        return first

    leads_first = decide(page, 1, "y")
    user = User(workspace.root.parent / "ana-home", ana.workspace.root)
    with serving(user, ["evalgap", "view", "fixed"]) as address:
        hers = page.context.new_page()
        hers.goto(address)
        assert decide(hers, 0, "n", leads_first) != leads_first
        hers.close()
    merge(lead, ana)

    go(page, "Disagreements")
    expect(page.get_by_text("agreed 1 of 3 times")).to_be_visible()
    press(page, "j", "Enter")
    expect(page.locator(".reply.chosen h2")).to_be_in_viewport()
    for person, score in [("lead", 1), ("ana", 0)]:
        said = page.locator(".chosen .correction", has_text=f"{person} gave {score}")
        expect(said).to_contain_text(f"It deserves {score}")
    correct(page, "We read it together", 0)
    press(page, "Enter")
    go(page, "Disagreements")
    press(page, "j", "Enter")
    press(page, "n")
    assert (corrections(lead), labels(lead)) == ([[0]], {"accuracy": [0], "refusal": [0]})
    evalgap("check")
