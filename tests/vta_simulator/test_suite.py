"""The shared suite on VTA's real simulator, in the worker's own process and through VTA's RPC server."""

import pytest

LAYERS = [f"conv2d/C{number}[int8-pow2]" for number in range(1, 13)]


@pytest.mark.parametrize("remote", [False, True], ids=["local", "rpc"])
def test_the_simulator_is_conformant(run_suite, request, remote):
    run = run_suite("vta", "--device-level=quick", options=request.getfixturevalue("board") if remote else {})
    assert (run.status, run.report["verdict"]) == (0, "conformant"), run.output
    assert run.report["device"]["kind"] == "simulator"
    assert {case["group"] for case in run.report["cases"]} == {"conv2d", "lifecycle", "search"}
    for case in [*LAYERS, "lifecycle/interleaved-twins[int8-pow2]", "search/conv2d-1[int8-pow2]"]:
        assert run.outcomes[case] == "passed"
