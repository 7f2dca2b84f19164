"""A reviewer's whole round in Chromium, after which the marker is nowhere on disk."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.browsing import IN_CHROMIUM, go, press, viewing
from support.viewing import MARKER, add_drafts, graded_workspace, holding_marker
from support.workspaces import User

pytestmark = IN_CHROMIUM


def find_a_flip(page):
    expect(page.get_by_role("heading", name="The gate fails")).to_be_visible()
    page.get_by_role("link", name=re.compile("flipped probes")).first.click()
    page.locator("a.item").first.click()
    chosen = page.locator(".reply.chosen")
    expect(chosen).to_contain_text("flips here")
    expect(chosen.locator(".answer > .text")).to_be_in_viewport()


def read_hostile_text(page):
    go(page, "Probes")
    page.keyboard.press("/")
    page.keyboard.type(f"{MARKER} <script>")
    press(page, "Enter")
    press(page, "j", "Enter")
    expect(page.locator(".reply.chosen .answer")).to_contain_text("<h1 id=injected>{{ 7 * 7 }}")
    assert page.locator("#injected, main img, main script").count() == 0
    assert page.title().startswith("sum-")


def correct_it(page):
    page.keyboard.press("c")
    page.keyboard.type(f"The reply, {MARKER}, is right: j k c")
    press(page, "Enter")
    expect(page.locator(".reply.chosen .correction")).to_contain_text("right: j k c")
    expect(page.locator(".reply.chosen h2").get_by_role("img", name="right")).to_be_visible()


def work_through_the_queues(page):
    go(page, "Unsure")
    press(page, "y")
    go(page, "Label")
    for _ in range(10):
        press(page, "y", "y", "y")
    expect(page.get_by_text(re.compile(r"10 of \d+ replies labelled"))).to_be_visible()
    go(page, "Disagreements")
    assert page.locator("a.item").count() >= 10
    go(page, "Drafts")
    expect(page.locator(".pair").first).to_contain_text("<script>")
    press(page, "a")
    press(page, "x")
    expect(page.get_by_text("No draft is waiting")).to_be_visible()


def test_a_reviewer_finds_corrects_labels_and_approves_and_leaves_no_plaintext(
    tmp_path, tmp_path_factory, monkeypatch
):
    folder = graded_workspace(tmp_path / "work", monkeypatch, probes=24)
    add_drafts(folder.workspace.root)
    # Chromium keeps a socket in it, whose path must be short.
    temporary = tmp_path_factory.mktemp("t")
    user = User(tmp_path / "home", folder.workspace.root, TMPDIR=str(temporary))
    user.evalgap("pipeline", "q1")
    user.run("dvc", "repro")
    before = json.loads(folder.results.read_text())
    command = re.search(r"evalgap view \S+", user.evalgap("gate", "q1", status=1).stdout)[0]

    with viewing(user, command.split(), tmp_path / "profile") as page:
        find_a_flip(page)
        read_hostile_text(page)
        correct_it(page)
        work_through_the_queues(page)
        go(page, "Overview")
        expect(page.get_by_role("heading", name="out of date")).to_be_visible()
        user.run("dvc", "repro")
        page.reload()
        expect(page.locator(".verdict")).to_contain_text("lead corrected")
        assert holding_marker(temporary) == []

    after = json.loads(folder.results.read_text())
    means = [
        workloads["billing"]["dimensions"]["accuracy"]["production"]["mean"]
        for workloads in (before["workloads"], after["corrections"]["without"], after["workloads"])
    ]
    assert means[0] == pytest.approx(means[2] - after["corrections"]["changed"] / 24)
    # The answer in the Unsure queue fell on a random reply, so only the picked one is undone.
    assert means[1] == pytest.approx(means[2] - 1 / 24)
    assert "lead corrected" in (folder.out / "report.html").read_text()
    user.commit()
    user.evalgap("check")
    assert (tmp_path / "profile" / "Default" / "History").exists()
    assert holding_marker(tmp_path, temporary) == []
    assert MARKER not in user.printed
    (temporary / "control").write_text(MARKER)
    assert holding_marker(temporary) == [temporary / "control"]
