"""In Chromium: the figures of a pair audit, a sequential one, their releases and a first look."""

import pytest
from playwright.sync_api import expect
from support.browsing import IN_CHROMIUM, go, press, serving, viewing, visit
from support.drafts import evalgap
from support.first_looks import has_thread, model, quick, write_items, write_log
from support.monitoring import days, table
from support.releases import Team, in_production, number_of, wrong_when
from support.server import Server
from support.workspaces import User, act_as

pytestmark = IN_CHROMIUM


def fails(seen):
    """The second model loses a third of the sums to the thread, the first half to users' words."""
    if seen.body["model"] == "second":
        return has_thread(seen) and number_of(seen) % 3 == 0
    return in_production(seen) and number_of(seen) % 2 == 0


def row(page, title):
    return page.locator(".row", has=page.locator(f"b:text-is('{title}')"))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """q1 sends two rungs and is monitored. q2 follows it in waves, with a ladder for 24 probes."""
    top = tmp_path_factory.mktemp("figures")
    user = User(top / "home", top / "work")
    with pytest.MonkeyPatch.context() as patch, Server(wrong_when(fails)) as server:
        act_as(patch, top / "home")
        patch.chdir(user.root)
        team = Team.start(user.root, server)
        team.add(400)
        team.write("q1", probes=40, sequential=False)
        team.write(
            "q2", model="second", ladder="full", follows="q1", more="    ladder_probes: 24\n"
        )
        for audit in ("q1", "q2"):
            for stage in ("draw", "collect", "grade", "measure", "fit"):
                evalgap(stage, audit)
        (top / "samples.csv").write_text(table(days(0, 5, 0.55)))
        evalgap("monitor", "q1", top / "samples.csv")
        with viewing(user, ["evalgap", "view", "q2"], top / "profile") as tab:
            yield tab


def test_the_gap_of_a_pair_audit_is_put_down_to_no_step(page):
    visit(page, "/?audit=q1")
    expect(page.locator(".waterfall")).to_contain_text("The gap, not split")
    text = page.locator(".workload").inner_text()
    assert "Residual" not in text and "user's own wording" not in text


def test_a_sequential_audit_says_that_its_ladder_has_fewer_probes_and_marks_the_cause(page):
    visit(page, "/")
    expect(page.locator(".ladder")).to_contain_text("Over the 24 of")
    expect(page.locator(".row:has(svg.leading) b")).to_have_text("Length")


def test_an_interval_lies_on_its_own_bar_and_a_term_that_may_be_zero_has_none(page):
    visit(page, "/")
    for title in ("Pooled delta", "Length"):
        bar, line = (
            row(page, title).locator(part).bounding_box() for part in ("rect", ".interval")
        )
        assert line["x"] < bar["x"] + bar["width"] and bar["x"] < line["x"] + line["width"]
    assert page.locator(".interval").count() == 2


def test_releases_charts_each_score_over_its_audit_marks_the_change_and_leads_back(page):
    visit(page, "/")
    go(page, "Releases")
    chart = page.locator(".releases")
    expect(chart.locator("tr", has_text="Monitored")).to_contain_text("55.0%")
    expect(chart.locator("tr", has_text="Changed").locator("td")).to_have_text(["", "model"])

    def middles(selector):
        boxes = [part.bounding_box() for part in chart.locator(selector).all()]
        return [box["x"] + box["width"] / 2 for box in boxes]

    columns = middles("th a")
    assert middles("g.production circle") == pytest.approx(columns, abs=2)
    assert middles("g.monitored path") == pytest.approx(columns[:1], abs=2)
    assert middles(".change") == pytest.approx([sum(columns) / 2], abs=2)
    go(page, "q1")
    expect(page.locator(".brand")).to_have_text("q1")
    assert page.get_by_role("link", name="Releases").count() == 0


def test_a_step_that_a_first_look_did_not_take_reads_as_not_measured(page, tmp_path, monkeypatch):
    act_as(monkeypatch, tmp_path / "home")
    with Server(model(has_thread)) as server:
        quick(server, write_items(tmp_path), tmp_path / "look", "--traffic", write_log(tmp_path))
    with serving(User(tmp_path / "home", tmp_path), ["evalgap", "view", "look"]) as address:
        look = page.context.new_page()
        look.goto(address)
        for rung, option in [("tooled", "--system-prompt"), ("production", "--writer")]:
            expect(row(look, rung)).to_contain_text(f"not measured; add {option}")
            assert row(look, rung).locator("circle").count() == 0
        assert "paraphrase" not in row(look, "reworded").inner_text()
        go(look, "Probes")
        assert "tooled" not in look.locator(".item.head").inner_text()
        press(look, "j", "Enter")
        expect(look.locator(".reply header", has_text="not measured")).to_have_count(2)
        look.close()
