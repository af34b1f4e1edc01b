import pytest

from conformance import Option
from conformance._base.errors import Mistake, NotRun
from conformance._judge.expected import Limits
from conformance._run.settings import Settings, matches, read_config
from conformance._worker.options import OptionError, resolve_options
from conformance.suite._weights import Weights

CONFIG = """
[options]
threads = 2
session.log.level = "1"

[[limits]]
cases = "harris/*"
max_abs_error = 1
fail_ratio = 0.5

[[limits]]
cases = "*[fp16]"
max_abs_error = 0.25

[[waivers]]
cases = "conv2d/C1[*]"
reason = "größer als erlaubt"
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_config(tmp_path, encoding, newline):
    (tmp_path / "lab.toml").write_text(CONFIG, encoding, newline=newline)
    config = read_config(tmp_path / "lab.toml")
    settings = Settings("acme", limits=tuple(config.limits), waivers=config.single_waivers)
    assert config.options == {"threads": 2, "session.log.level": "1"}
    assert settings.limits_for("harris/a[fp16]") == Limits(max_abs_error=0.25, fail_ratio=0.5)
    assert settings.limits_for("conv2d/C1[fp32]") is None
    assert [waiver.reason for waiver in settings.waivers_for("conv2d/C1[int8]")] == ["größer als erlaubt"]
    assert settings.waivers_for("conv2d/C10[int8]") == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CONFIG.encode("utf-16"), "Save it as UTF-8"),
        (CONFIG.encode()[:-8], "not valid TOML"),
        (CONFIG.replace("fail_ratio", "failratio").encode(), "limits, entry 1, failratio: unknown key"),
        (CONFIG.replace("[options]", "[option]").encode(), "option: unknown key"),
        (CONFIG.replace("0.5", "50").encode(), "fail_ratio: Input should be less than or equal to 1"),
        (b'[[waivers]]\ncases = "*"', "waivers, entry 1, reason: missing"),
        (b'[[waivers]]\ncases = "*"\nreason = " "', "must not be blank"),
        (b"#" * 2**21, "over the limit"),
    ],
    ids=range(8),
)
def test_a_bad_config_names_the_cause_and_the_place(tmp_path, content, words):
    (tmp_path / "lab.toml").write_bytes(content)
    with pytest.raises(Mistake, match=r"lab\.toml") as caught:
        read_config(tmp_path / "lab.toml")
    assert words in str(caught.value)


def test_brackets_in_patterns_are_text():
    assert matches("*[int8]", "conv2d/C1[int8]")
    assert not matches("*[int8]", "conv2d/C1[int8-pow2]")


def test_options_arrive_typed():
    declared = [
        Option("n", "", int, 1),
        Option("on", "", bool),
        Option("more", "", dict),
        Option("k", "", choices="ab"),
    ]
    assert resolve_options(declared, {"on": "no", "more.a.b": 1}) == {
        "n": 1,
        "on": False,
        "more": {"a.b": "1"},
        "k": None,
    }
    for given, words in [
        ({"k": "c"}, "choose from a, b"),
        ({"n": "1.5"}, "integer"),
        ({"more": "x"}, "more.KEY=VALUE"),
    ]:
        with pytest.raises(OptionError, match=words):
            resolve_options(declared, given)


def test_damaged_weights_are_refused(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"truncated")
    monkeypatch.setattr(Weights, "fetch", lambda self: tmp_path / "model.safetensors")
    with pytest.raises(NotRun, match=r"damaged.*conformance fetch"):
        Weights("acme/net", "0" * 40, "0" * 64).load()
