"""What is computed in blocks, bands or portions must equal what is computed at once."""

import tracemalloc

import numpy as np
import pytest

import conformance
from conformance._base import blocks
from conformance._base.random import Random
from conformance._judge.compare import compare
from conformance._judge.expected import Expected
from conformance._judge.limits import expect
from conformance._run import portions
from conformance._run.trial import Subject
from conformance._spec import _repeats
from conformance._spec.spec import Premises
from conformance_golden import _harris, products


def harris(height, width, block=3):
    graph = conformance.Graph()
    program = graph.program(graph.harris(graph.input((1, 1, height, width)), block))
    return program, {"input0": Random(0).integers((1, 1, height, width), 0, 9).astype(np.float32) / 7}


@pytest.mark.parametrize("block", [2, 5])
def test_small_pieces_give_the_same_goldens_and_limits(monkeypatch, block):
    whole = expect(*harris(97, 23, block))["t0"]
    for module, name in [(blocks, "BLOCK"), (_repeats, "BLOCK"), (_harris, "_BAND"), (products, "_BAND")]:
        monkeypatch.setattr(module, name, 50)
    monkeypatch.setattr(products, "_LEAST_COLUMNS", 1)
    pieces = expect(*harris(97, 23, block))["t0"]
    np.testing.assert_array_equal(pieces.golden, whole.golden)
    np.testing.assert_allclose(pieces.above, whole.above, rtol=1e-6)


def test_lookalikes_are_counted_as_by_comparing_all_pairs():
    rows = Random(0).integers((3, 200), -60, 60) / 7.0
    keys = np.floor(np.log(np.abs(rows), where=rows != 0, out=np.full(rows.shape, np.nan)) * 4 * 32)
    near, around = ((np.abs(keys[:, None] - keys[:, :, None]) <= reach).sum(axis=2) - 1 for reach in (1, 7))
    np.testing.assert_allclose(_repeats.lookalikes(rows, 1.0), (near - around / 5) / 0.8 * (rows != 0), atol=1e-9)


@pytest.mark.parametrize("place", [0, blocks.BLOCK - 1, blocks.BLOCK, -1])
@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_one_wrong_element_is_found_in_any_block(place, noise):
    golden = np.arange(3 * blocks.BLOCK + 5.0)
    error = Random(0).uniform(golden.shape) * np.float64(noise)
    error[place] = -20
    measures = compare(golden + error, Expected(golden, 16.0, 32.0, 1.0, mean_limit=1.0)).measures
    assert {name: measure.value for name, measure in measures.items()} == pytest.approx(
        {
            "max_abs_error": 20,
            "max_error": np.max(np.abs(error) / np.maximum(golden, golden[-1] / 1000)),
            "fail_ratio": 1 / golden.size,
            "worst_element": 20 / 16,
            "rms_sigmas": np.sqrt(np.mean(error**2)),
            "mean_error": error.mean(),
        }
    )


def test_portions_hold_every_output_once(monkeypatch):
    graph = conformance.Graph()
    outputs = [y for _ in range(5) for y in graph.outputs(2, "Split", graph.input([10]))]
    program = graph.program(*outputs)
    subject = Subject(program, [{x.name: Random(x.name).uniform(x.shape) for x in program.inputs}], Premises())
    assert list(portions.portions(subject)) == [subject]
    monkeypatch.setattr(portions, "MOST_JUDGED", 40)
    monkeypatch.setattr(portions, "_PORTION", 15)
    parts = list(portions.portions(subject))
    assert [len(part.program.outputs) for part in parts] == [4, 4, 2]
    found = {name: y.tolist() for part in parts for name, y in part.goldens(0).items()}
    assert found == {name: y.tolist() for name, y in subject.goldens(0).items()}


def test_harris_takes_few_bytes_a_pixel():
    program, inputs = harris(500, 1000)
    tracemalloc.start()
    expect(program, inputs, Premises(drawn=True))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak / 500_000 < 150
