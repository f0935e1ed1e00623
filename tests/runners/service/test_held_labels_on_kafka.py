"""Labels that `label_wait` holds are on disk."""

from tests.support.faults import TOMORROW, fault, with_faults
from tests.support.held import HOLDING, HeldTraffic, calibration


def test_held_labels_survive_kill_9_and_teach_what_they_teach_an_unbroken_run(rig):
    settings = {"env": with_faults(), "kafka": {"thresholds_topic": None}}
    unbroken = rig.create().monitor(HOLDING, "unbroken", **settings).launch()
    killed, traffic = rig.monitor(HOLDING, **settings).start(), HeldTraffic(rig)
    traffic.send(400)
    killed.until(lambda: traffic.is_held_by(killed))
    traffic.send(400)
    killed.kill()
    killed.start()
    for monitor in (killed, unbroken):
        monitor.until(lambda monitor=monitor: traffic.is_held_by(monitor))
    assert killed.status()["held_labels"] == unbroken.status()["held_labels"]
    assert killed.metric("conformal_held_labels") == killed.status()["held_labels"]
    assert killed.metric("conformal_label_wait_seconds") == 3600
    assert killed.status()["reasons"] == ["overruled_labels", "few_labels"]

    with fault(TOMORROW, killed, unbroken):
        killed.until(lambda: traffic.is_learnt_by(killed))
        killed.kill()
        killed.start()
        unbroken.until(lambda: traffic.is_learnt_by(unbroken))
        assert traffic.is_learnt_by(killed)
        assert calibration(killed) == calibration(unbroken)
