import re

import pytest

import autograd
from nn import demo


def test_the_demo_trains_draws_and_overwrites_nothing(tmp_path, monkeypatch, capsys):
    pytest.importorskip("sklearn")
    pytest.importorskip("pygraphviz")
    monkeypatch.chdir(tmp_path)
    (mine := tmp_path / "network-2-2-1.svg").write_text("mine")
    demo.main()
    printed = capsys.readouterr().out
    assert float(re.search(r"accuracy: (\S+)", printed)[1]) >= 0.96
    assert f"step: {autograd.compile(abs).backend}" in printed
    (picture,) = set(tmp_path.iterdir()) - {mine}
    assert str(picture) in printed
    assert ">w6<" in picture.read_text(encoding="utf-8")
    assert mine.read_text() == "mine"


def test_the_demos_network_has_the_textbook_loss():
    assert demo.two_two_one_loss().item() == pytest.approx(0.5158791560, abs=1e-10)
