import json

from support.first_looks import asked, model, quick, write_items
from support.server import Server


def test_items_on_one_line_of_json_are_each_asked(tmp_path, collect_only):
    rows = map(json.loads, write_items(tmp_path, 6).read_text().splitlines())
    (items := tmp_path / "sums.json").write_text(json.dumps(list(rows)))
    with Server(model()) as server, collect_only():
        quick(server, items, tmp_path / "look")
    for number in range(6):
        assert any(f"of {1000 + number} and" in seen.prompt for seen in asked(server))
