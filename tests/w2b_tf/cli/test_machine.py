import json

from tests.support import STAGES, TINY
from w2b_tf.cli.commands import doctor
from w2b_tf.cli.main import run
from w2b_tf.ops import native


def test_doctor_names_the_kernels_and_tests_them(capsys):
    assert run(["doctor", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["ops"].startswith("native ops for CPU")
    assert report["self_test"]["CPU"] == "passed"


def test_doctor_catches_a_wrong_kernel(monkeypatch, capsys):
    knn = native.knn
    monkeypatch.setattr(native, "knn", lambda *arguments: knn(*arguments)[..., ::-1])
    assert run(["doctor"]) == 1
    assert "FAILED knn" in capsys.readouterr().out


def test_doctor_says_when_a_gpu_is_unused(monkeypatch, tmp_path):
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [])
    monkeypatch.setattr(doctor, "GPU_FILES", [tmp_path / "nvidia0"])
    assert not doctor.examine()["advice"]
    (tmp_path / "nvidia0").touch()
    assert "present but unused" in doctor.examine()["advice"][0]


def test_benchmark_times_each_runtime_of_a_model_that_reads_no_intensity(capsys):
    settings = (*TINY, "input.channels=x,y,z,doppler")
    assert run(["benchmark", "--batch=3", "--json", *(f"--set={s}" for s in settings)]) == 0
    seconds = json.loads(capsys.readouterr().out)["seconds_per_batch"]
    assert list(seconds) == ["saved_model", "litert"]
    assert min(seconds.values()) > 0


def test_benchmark_times_a_training_step_of_each_stage(capsys):
    settings = [f"--set={setting}" for setting in (*TINY, "body_tokenizer.prior=mocap")]
    assert run(["benchmark", "--train", "--batch=3", "--json", *settings]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["batch"] == dict.fromkeys(STAGES, 3)
    assert tuple(report["seconds_per_step"]) == STAGES
    assert min(report["seconds_per_step"].values()) > 0


def test_benchmark_asks_for_data_that_the_simulator_cannot_give(capsys):
    assert run(["benchmark", "--train", "--recipe=paper_mmbody_authors"]) == 1
    message = capsys.readouterr().err
    assert "The simulated data has no power channel" in message
    assert "--data" in message


def test_benchmark_takes_data_only_for_training(simulated, capsys):
    assert run(["benchmark", f"--data={simulated}"]) == 1
    assert "only for --train" in capsys.readouterr().err
