"""Sharded models, on two gloo processes that talk over loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("ranks"), Path(__file__).with_name("sharded_rank.py")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen([sys.executable, script, rank, folder], env=environment) for rank in "01"
    ]
    try:
        assert [process.wait(timeout=180) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]


@pytest.mark.parametrize("case", ["sharded", "parallel"])
def test_merged_statistics_are_the_whole_models(ranks, case):
    for found in ranks:
        assert found[case]["statistics"] == pytest.approx(found["whole"]["statistics"], abs=1e-6)
        assert found[case]["layers"] == ["0", "2", "4"]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("sharded", {}),
        ("parallel", {}),
        ("zero head", {}),
        ("own seeds", {}),
        ("one seed", {"weight": "duplicate-units"}),
        ("lost shard", {"2.weight": "dead-units"}),
        ("meta", {"2.bias": "uninitialized-parameter"}),
    ],
)
def test_every_rank_reaches_the_verdict(ranks, case, expected):
    assert [found[case]["faults"] for found in ranks] == [expected] * 2


def test_shards_are_restored_and_still_train(ranks):
    assert all(found["restored"] and found["still trains"] for found in ranks)
