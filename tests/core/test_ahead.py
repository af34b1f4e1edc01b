"""Cases that are prepared ahead, and the cache that keeps them."""

import dataclasses
import os
import pickle
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

import conformance
import conformance_golden
from conformance import suite
from conformance._ahead import runner, stored
from conformance._ahead.helper import Helper
from conformance._ahead.script import rehearse
from conformance._ir.profile import PROFILES
from conformance._judge.compare import compare
from conformance._judge.expected import Limits
from conformance._run.exam import Exam
from conformance._run.trial import Trial
from conformance._worker.cache import Shelf
from conformance._worker.claims import Reach

MANY = ("--device-profile=fp32", "conv2d/border*", "lifecycle/twins*")
ONE = ("--device-profile=fp32", "lifecycle/reuse[fp32]")
FAULT = {"fault": "groups-share-bias"}


def judged(run):
    timed = ("compile_seconds", "latency_seconds", "gops")
    return [{name: value for name, value in case.items() if name not in timed} for case in run.report["cases"]]


def entries(cache):
    return sorted((cache / "prepared-cases").glob("[!.]*"))


def case_of(case_id, operators="all"):
    profile = PROFILES[case_id.partition("[")[2][:-1]]
    case = next(case for case in suite.cases(profile, operators="all") if case.named_for(profile).id == case_id)
    return case.trial(Trial(case.named_for(profile), profile, reach=Reach(operators, 24))), case.body


@pytest.fixture(scope="module")
def uncached(run_suite, tmp_path_factory):
    cache = tmp_path_factory.mktemp("unused")
    run = run_suite("numpy", *MANY, options=FAULT, env={"CONFORMANCE_CACHE": cache, "CONFORMANCE_CACHE_GB": 0})
    assert (set(run.outcomes.values()), list(cache.iterdir())) == ({"passed", "failed"}, [])
    assert len(run.outcomes) >= runner._WORTH_HELPERS
    return judged(run)


@pytest.fixture
def cached_run(run_suite, tmp_path):
    def run(*args, device="numpy", options=FAULT, **env):
        return run_suite(device, *args, options=options, env={"CONFORMANCE_CACHE": tmp_path, **env})

    return run


def test_results_are_the_same_after_a_kill_with_two_runs_at_once_and_from_a_damaged_cache(
    cached_run, uncached, tmp_path
):
    command = [sys.executable, "-m", "pytest", "--device=numpy", *MANY]
    (tmp_path / "killed").mkdir()
    with subprocess.Popen(
        command, cwd=tmp_path / "killed", env=os.environ | {"CONFORMANCE_CACHE": str(tmp_path)}
    ) as killed:
        while len(entries(tmp_path)) < 3 and killed.poll() is None:
            time.sleep(0.01)
        started = psutil.Process(killed.pid).children()
        killed.kill()
    _, left = psutil.wait_procs(started, timeout=30)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []

    with ThreadPoolExecutor() as pool:
        assert [*pool.map(lambda _: judged(cached_run(*MANY)), range(2))] == [uncached] * 2
    assert len(entries(tmp_path)) == len(uncached)

    short, flipped, swapped, empty, *whole = entries(tmp_path)
    short.write_bytes(short.read_bytes()[:-100])
    flipped.write_bytes(flipped.read_bytes()[:-200] + b"\xff" * 200)
    shutil.copy(whole[0], swapped)
    empty.write_bytes(b"")
    files = [path.stat().st_ino for path in whole]
    assert judged(cached_run(*MANY)) == uncached
    assert [path.stat().st_ino for path in whole] == files  # read, and not made again
    assert all(stored.parse(stored.fetch(path)) for path in (short, flipped, swapped, empty))


def test_a_run_that_does_not_fit_stays_within_the_room(cached_run, uncached, tmp_path):
    assert judged(cached_run(*MANY, CONFORMANCE_CACHE_GB=0.001)) == uncached
    assert 0 < sum(path.stat().st_size for path in entries(tmp_path)) <= 1e6


def test_the_device_is_asked_the_same_with_a_script_as_without(scripted, tmp_path):
    """It is wrong in its first run only, so asking again would turn the failure into a pass."""
    runs = [
        scripted(*ONE, act="first-run", env={"CONFORMANCE_CACHE": tmp_path, "CONFORMANCE_CACHE_GB": room})
        for room in (0, 1)
    ]
    assert entries(tmp_path)
    assert runs[1].outcomes == {"lifecycle/reuse[fp32]": "failed"}
    assert (runs[0].events, runs[0].report["cases"][0]["message"]) == (
        runs[1].events,
        runs[1].report["cases"][0]["message"],
    )


def _forge(path, change):
    script = stored.parse(stored.fetch(path))
    for subject in script.subjects:
        for outputs in subject.outputs.values():
            outputs.update({name: change(getattr(one, "rest", one)) for name, one in outputs.items()})
    stored.write(path, script)


def test_a_failure_never_rests_on_the_cache(cached_run, tmp_path):
    honest = judged(cached_run(*ONE))
    _forge(*entries(tmp_path), lambda expected: dataclasses.replace(expected, golden=expected.golden + 1))
    assert judged(cached_run(*ONE)) == honest


def test_certification_does_not_look_at_the_cache(cached_run, plugin_file, tmp_path):
    lax, case = {"device": plugin_file, "options": {"act": "offset", "groups": "mobilenet"}}, "mobilenet/v2-96[fp32]"
    assert cached_run("--device-seed=1", case, **lax).status == 1
    _forge(*entries(tmp_path), lambda expected: dataclasses.replace(expected, below=9.0, above=9.0, sigma=None))
    assert cached_run("--device-seed=1", case, **lax).status == 0  # so the forgery works
    certified = cached_run("--device-seed=1", "--device-certify", **lax)
    assert (certified.outcomes[case], len(entries(tmp_path))) == ("failed", 1)


def test_a_cache_that_cannot_be_used_is_named(cached_run, tmp_path):
    (tmp_path / "file").touch()
    run = cached_run(*ONE, CONFORMANCE_CACHE=tmp_path / "file")
    assert (run.status, "no cache is used, since" in run.output) == (0, True)
    run = cached_run(*ONE, CONFORMANCE_CACHE_GB="4 GB")
    assert (run.status, "CONFORMANCE_CACHE_GB must be a number" in run.output) == (4, True)


def test_the_name_changes_with_all_that_a_case_depends_on(tmp_path, monkeypatch):
    trial, _ = case_of("conv2d/C1[fp32]")
    changes = [{"seed": 1}, {"reach": Reach()}, {"limits": Limits(fail_ratio=0.1)}]
    changes += [{"profile": conformance.Profile("own", operand=operand)} for operand in ("e8m9", "e8m10")]
    names = [stored.name_of(dataclasses.replace(trial, **change)) for change in [{}, *changes]]

    copy = Path(shutil.copytree(conformance_golden.__path__[0], tmp_path / "golden"))
    monkeypatch.setattr(conformance_golden, "__path__", [str(copy)])
    monkeypatch.setattr(stored, "_installation", stored._installation.__wrapped__)
    assert stored.name_of(trial) == names[0]
    with (copy / "products.py").open("a") as source:
        source.write(" ")
    names.append(stored.name_of(trial))
    monkeypatch.setattr(stored, "version", lambda name: "0")
    assert len({*names, stored.name_of(trial)}) == len(names) + 1


def test_an_entry_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    stored.write(tmp_path / "entry", Touch())
    with pytest.raises(stored.Unusable):
        stored.parse(stored.fetch(tmp_path / "entry"))
    assert not (tmp_path / "touched").exists()
    pickle.loads(pickle.dumps(Touch())).close()
    assert (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    "case_id",
    [
        "conv2d/C12[fp16]",
        "conv2d/C12[int16x8]",
        "conv2d/C12[int8-faithful]",
        "operators/Transpose/some-sizes[fp32]",
        "operators/Add/scales[uint8]",
        "harris/mosaic-1x120x161-block2[fp32]",
        "search/any-operator-1[fp32]",
    ],
)
def test_a_stored_script_judges_to_the_last_bit_as_its_case_does(case_id, tmp_path, monkeypatch):
    trial, body = case_of(case_id)
    subjects, run_all = [], Exam.run_all
    monkeypatch.setattr(Exam, "run_all", lambda *given, **more: subjects.append(given[1]) or run_all(*given, **more))
    stored.write(tmp_path / "entry", rehearse(trial, body))
    random = np.random.default_rng(0)
    for own, kept in zip(subjects, stored.parse(stored.fetch(tmp_path / "entry")).subjects, strict=True):
        for y in own.program.outputs:
            golden = own.expected(0)[y.name].golden
            answer = (golden + (random.random(golden.shape) < 0.3)).astype(y.dtype)
            assert (
                compare(answer, kept.expected(0)[y.name]).measures == compare(answer, own.expected(0)[y.name]).measures
            )


def test_a_case_that_needs_the_device_has_no_script():
    assert rehearse(*case_of("lifecycle/memory-over-runs[fp32]")) is None
    assert rehearse(*case_of("conv2d/C12[fp32]", operators=("Relu",))) is None
    trial, _ = case_of("conv2d/C12[fp32]")
    graph = conformance.Graph()
    program = graph.program(graph.relu(graph.input([2])))
    assert rehearse(trial, lambda exam: exam.check(program, [1, 2]) and None)
    assert rehearse(trial, lambda exam: exam.check(program, [1, 2])[0]["t0"] and None) is None


def test_the_least_recently_used_go_first_and_other_files_never(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFORMANCE_CACHE", str(tmp_path))
    monkeypatch.setenv("CONFORMANCE_CACHE_GB", "0.0000025")
    (tmp_path / "acme").mkdir()
    for name in ("notes.txt", f".{'0' * 32}.123"):
        (tmp_path / "acme" / name).write_bytes(bytes(5000))
        os.utime(tmp_path / "acme" / name, (0, 0))
    built = []
    for key in "abacab":
        conformance.cached("acme", [key], lambda key=key: built.append(key) or bytes(1000))
        time.sleep(0.02)  # file times are coarse
    assert built == list("abcb")
    assert sorted(len(path.name) for path in (tmp_path / "acme").iterdir()) == [len("notes.txt"), 64, 64]


def test_a_run_does_not_displace_what_it_still_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFORMANCE_CACHE", str(tmp_path))
    monkeypatch.setenv("CONFORMANCE_CACHE_GB", "0.000002")
    shelf = Shelf("acme")
    shelf.open()
    other, *own = (shelf.folder / (digit * 64) for digit in "0123")
    shelf.spare(own)
    for path in (other, *own):
        path.write_bytes(bytes(1000))
        shelf.used(path)
    assert sorted(shelf.folder.iterdir()) == own[:2]


def test_a_helper_stands_still_while_it_is_paused(tmp_path):
    trial, _ = case_of("conv2d/C12[fp32]")
    with closing(Helper()) as helper, ThreadPoolExecutor() as pool:
        assert helper.prepare(trial, tmp_path)
        with helper.paused():
            waiting = pool.submit(helper.prepare, dataclasses.replace(trial, seed=1), tmp_path)
            assert not wait([waiting], timeout=1).done
        assert (waiting.result(), len(list(tmp_path.iterdir()))) == (True, 2)
    with helper.paused():
        assert not helper.prepare(trial, tmp_path)
