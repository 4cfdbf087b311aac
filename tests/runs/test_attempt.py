from cbam_cli.runs.attempt import Attempt
from tests.helpers import configured, invent_runs, job_for


def test_without_a_lock_the_first_attempt_to_publish_stands(tmp_path):
    attempts = [
        Attempt(tmp_path / "runs/v/seed-0", job_for(configured("")).spec, has_lock=False) for _ in range(2)
    ]
    for attempt, score in zip(attempts, (0.8, 0.9), strict=True):
        made = invent_runs(tmp_path / str(score), [], [score])
        (made / "seed-0/result.json").rename(attempt.folder / "result.json")
    assert [each.publish(force=False).result.scores["test_accuracy"] for each in attempts] == [0.8, 0.8]
    assert [each.name for each in (tmp_path / "runs/v").iterdir()] == ["seed-0"]
