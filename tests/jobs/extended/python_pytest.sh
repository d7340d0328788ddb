#!/bin/sh
# pytest, with its capture of descriptors, its temporary folders and a failing test.
set -eu
cat >test_sample.py <<'END'
import os

def test_capture(capfd):
    os.system("echo captured")
    assert capfd.readouterr().out == "captured\n"

def test_folder(tmp_path):
    (tmp_path / "file").write_text("x")
    assert os.listdir(tmp_path) == ["file"]

def test_that_fails():
    assert 1 + 1 == 3
END
python3 -m pytest -q --tb=line | sed 's/ in [0-9.]*s.*//' | tee report
grep -q '1 failed, 2 passed' report
