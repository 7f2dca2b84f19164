from support.fixes import GUILTY, audited, has_the_line, losing_a_third
from support.registry import acting_as

from evalgap.viewer.pages import create_app


def test_the_guilty_line_is_marked_beside_replies_and_no_model_is_called(tmp_path):
    with audited(tmp_path, losing_a_third(has_the_line)) as audit:

        def causes():
            return create_app(audit.workspace, "q1").test_client().get("/causes")

        assert causes().status_code == 404
        (search,) = audit.workspace.fixes.explain("q1").explanation.searches
        audit.server.requests.clear()
        page = causes().text
        assert f"<mark>{GUILTY}</mark>" in page
        assert page.count('class="example"') == search.flipped
        assert not audit.server.requests

        with acting_as(tmp_path, "visitor"):
            keyless = causes().text
        assert f"<mark>{GUILTY}</mark>" in keyless
        assert "whats that" in page and "whats that" not in keyless
