import time
from pathlib import Path

import httpx
from mlflow import MlflowClient

from protfad_dist.config.schema import Tracking
from protfad_dist.models.trained import Model
from protfad_dist.runtime.tracking import RunHeader, track
from protfad_dist.workflows.predictor import load_model
from tests.helpers import ROOT, choices, free_port, listens, protfad, started, trained, wait_until


def test_runs_go_on_while_mlflow_is_down_or_hangs_and_arrive_later(data, monkeypatch, capsys):
    uri = f"http://127.0.0.1:{(port := free_port())}"
    chosen = {"tracking.enabled": True, "tracking.uri": uri}
    model = Model.load(trained(data, "model", **chosen))
    assert protfad("sync", "--set", f"tracking.uri={uri}") == 1
    assert protfad("doctor", "--set", f"tracking.uri={uri}") == 0
    assert "2 runs wait" in capsys.readouterr().out
    Path("model").rename("moved")

    with started(ROOT / "services/tracking/start", "--port", port, grace=0) as server:
        wait_until(lambda: listens(port) and httpx.get(f"{uri}/health", timeout=60).is_success)
        with monkeypatch.context() as patch, track(Tracking(uri=uri), RunHeader("later", {}, {})) as run:
            run.log({"loss": 2}, 0)
            patch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
            for process in (family := [server, *server.children(recursive=True)]):
                process.suspend()
            before = time.monotonic()
            for step in range(1, 100):
                run.log({"loss": 1}, step)
            assert time.monotonic() - before < 20  # one timeout, and not 99
        for process in family:
            process.resume()
        assert protfad("sync", "--set", f"tracking.uri={uri}") == 0

        client = MlflowClient(uri)
        runs = {found.info.run_name.split()[0]: found for found in client.search_runs(["1"])}
        assert {name: found.info.status for name, found in runs.items()} == dict.fromkeys(
            ("pretrain", "train", "later"), "FINISHED"
        )
        assert sorted(metric.step for metric in client.get_metric_history(run.id, "loss")) == list(range(100))
        assert runs["train"].data.metrics["loss"] == model.card.history[-1]["loss"]
        fetched = load_model(f"runs:/{runs['train'].info.run_id}/model", choices(data, **chosen).settings())
    assert fetched.card == model.card
    assert not list(Path("work/unsent").iterdir())
