import quality_gate
from loads import load


def test_the_example_passes_a_sound_file_and_names_a_leak(tmp_path, capsys):
    frame = load(0, 400)
    frame.to_csv(tmp_path / "sound.csv", index=False)
    frame.assign(outcome=frame["y"]).to_csv(tmp_path / "leaky.csv", index=False)
    statuses = [quality_gate.main(tmp_path / name, "y") for name in ("sound.csv", "leaky.csv")]
    assert statuses == [0, 1]
    assert "'outcome' alone almost gives the label" in capsys.readouterr().out
