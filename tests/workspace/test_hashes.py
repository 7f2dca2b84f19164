import hashlib

from evalgap.files.records import file_digest
from evalgap.workspace.migrations import changed_inputs


def test_line_ends_are_no_change_also_against_a_hash_of_the_raw_bytes(tmp_path):
    path, saved = tmp_path / "traffic.csv", b"workload,prompt\r\nbilling,hello\r\n"
    path.write_bytes(saved)
    hashes = file_digest(path), hashlib.sha256(saved).hexdigest()
    for content, changed in ((saved.replace(b"\r", b""), []), (saved + b"more", ["traffic"])):
        path.write_bytes(content)
        for stored in hashes:
            found = changed_inputs({"traffic": stored}, lambda digest: {"traffic": digest(path)})
            assert found == changed


def test_a_binary_file_is_hashed_as_it_is(tmp_path):
    (tmp_path / "traffic.xlsx").write_bytes(b"PK\0\r\n")
    assert file_digest(tmp_path / "traffic.xlsx") == hashlib.sha256(b"PK\0\r\n").hexdigest()
