import math

import pytest

from monitor.adapters.config_file import load_config
from monitor.formats.errors import ConfigError

MINIMAL = "models:\n  My-Quiz:\n    task: classification\n"


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "monitor.yaml").write_text(text)
        return load_config(tmp_path / "monitor.yaml")

    return from_text


def test_values_as_people_write_them(load, tmp_path):
    config = load(
        "\ufeffkafka:\nlabel_horizon: 1h30m\nmax_pending: 5e7\n"
        + MINIMAL
        + "    classes: [yes, no, 3]\n    initial_threshold: -Infinity\n    calibration_file: rows.jsonl\n"
    )
    model = config.models["My-Quiz"]
    assert (config.label_horizon, config.max_pending) == (5400, 50_000_000)
    assert (model.task.classes, model.initial_threshold) == (("yes", "no", "3"), -math.inf)
    assert (config.state_dir, model.calibration_file) == (
        tmp_path / "state",
        tmp_path / "rows.jsonl",
    )


def test_the_environment_overrides_the_file(load, monkeypatch):
    monkeypatch.setenv("CONFORMAL_KAFKA__BOOTSTRAP_SERVERS", "broker:9092")
    monkeypatch.setenv("CONFORMAL_KAFKA__THRESHOLDS_TOPIC", "null")
    monkeypatch.setenv("CONFORMAL_MODELS__MY_QUIZ__ALPHA", "0.2")
    monkeypatch.setenv("CONFORMAL_MONITOR_PORT", "tcp://set-by-kubernetes")
    config = load("kafka: {bootstrap_servers: 'old:1', labels_topic: reviews}\n" + MINIMAL)
    kafka = config.kafka
    assert (kafka.bootstrap_servers, kafka.labels_topic, kafka.thresholds_topic) == (
        "broker:9092",
        "reviews",
        None,
    )
    assert config.models["My-Quiz"].alpha == 0.2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "    alpah: 0.1\n", "models.My-Quiz: unknown key `alpah`; did you mean `alpha`"),
        (MINIMAL + "    never_emtpy: true\n", "did you mean `never_empty`"),
        ("models: {quiz: {tsak: classification}}", "unknown key `tsak`; did you mean `task`"),
        ("kafka: {bootstrap_server: x}\n" + MINIMAL, "did you mean `bootstrap_servers`"),
        (MINIMAL + "    alpha: 1\n", "alpha: Input should be less than 1"),
        (MINIMAL + "    window: true\n", "window: expected a number"),
        (MINIMAL + "    initial_threshold: .nan\n", "expected a number"),
        (MINIMAL + "    score: best\n", "score: Input should be 'lac'"),
        (MINIMAL + "    max_age: soon\n", "not a duration"),
        (MINIMAL + "    window: 50\n    min_labels: 60\n", "is over `window`"),
        (MINIMAL + "    task: answer\n", "line 4.*duplicate key"),
        ("models: {quiz: {task: ranking}}", "`task` must be one of classification"),
        ("kafka: {labels_topic: predictions}\n" + MINIMAL, "named for two purposes"),
        ("", "must hold keys"),
    ],
)
def test_a_bad_config_names_its_cause(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_a_window_too_small_for_alpha_says_what_would_do(load):
    (warning,) = load(MINIMAL + "    alpha: 0.001\n    window: 500\n").warnings()
    assert "too small" in warning
    assert "999 is the least" in warning
