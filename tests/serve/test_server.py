import asyncio
import http.client
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
import uvicorn
import yaml
from fastapi.testclient import TestClient

from protfad_dist.api import Annotator, InputError
from protfad_dist.serve.app import create_app
from protfad_dist.serve.batching import Batcher
from protfad_dist.serve.schema import Request
from tests.helpers import ROOT, free_port, listens, protfad, started, wait_until

TOKEN = "a token for the tests only"
QUERY = {"id": "a", "sequence": "MKVLAAGIVGLLLAQPSFAW"}


@pytest.fixture(scope="module")
def client(models):
    port, env = free_port(), os.environ | {"PROTFAD_TOKEN": TOKEN}
    with started(ROOT / "services/prediction/start", "--model", models["go-mf"], "--port", port, env=env):
        wait_until(lambda: listens(port))
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60
        ) as connected:
            yield connected


def test_concurrent_requests_share_passes_and_keep_their_own_answers(client):
    bodies = [{"proteins": [QUERY | {"domains": [{"entry": f"IPR9000{n:02d}"}]}]} for n in range(1, 9)]
    alone = [client.post("/predict", json=body).json()["proteins"][0]["predictions"] for body in bodies[:3]]
    before = client.get("/health").json()["passes"]
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda body: client.post("/predict", json=body).json()["proteins"], bodies))
    assert client.get("/health").json()["passes"] - before < 8
    terms = [
        [call["term"] for call in calls] for calls in (*alone, *(reply[0]["predictions"] for reply in replies[:3]))
    ]
    assert terms[:3] == terms[3:]
    assert len({tuple(called) for called in terms}) > 1


def test_a_bad_request_fails_alone_and_costs_no_further_pass(models):
    async def answers():
        batcher = Batcher(Annotator(models["go-mf"]))
        bodies = [QUERY, QUERY | {"embedding": [1.0]}, QUERY, QUERY | {"domains": [{"entry": "IPR900001", "start": 5}]}]
        replies = [batcher.submit(Request(proteins=[body])) for body in bodies]
        worker = asyncio.create_task(batcher.run())
        outcomes = await asyncio.gather(*replies, return_exceptions=True)
        worker.cancel()
        return [isinstance(outcome, InputError) for outcome in outcomes], batcher.passes

    assert asyncio.run(answers()) == ([False, True, False, True], 1)


@pytest.mark.parametrize("sequence", ["", "ACGTACGTACGTACGT", "M" * 100_001])
def test_a_lone_unusable_protein_is_answered(client, sequence):
    (answer,) = client.post("/predict", json={"proteins": [QUERY | {"sequence": sequence}]}).json()["proteins"]
    assert (answer["status"], answer["predictions"]) == ("rejected", [])


@pytest.mark.parametrize("field", ["id", "sequence", "structure", "\ud800"])
def test_a_lone_surrogate_is_no_server_error(client, field):
    body = json.dumps({"proteins": [QUERY | {field: "\ud800"}]})
    assert client.post("/predict", content=body, headers={"Content-Type": "application/json"}).status_code in (200, 422)


def post_and_leave(port, body, withheld=0):
    """An open connection that has sent a request, less its last `withheld` bytes."""
    content = json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json", "Content-Length": len(content)}
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/predict", content[: len(content) - withheld], headers)
    return connection


def test_the_request_of_a_client_that_left_is_not_computed(models, monkeypatch):
    annotator, port = Annotator(models["go-mf"]), free_port()
    featurized, release = [], threading.Event()

    def featurize(proteins, original=annotator.featurize):
        featurized.append(proteins[0].sequence)
        release.wait(60)
        return original(proteins)

    monkeypatch.setattr(annotator, "featurize", featurize)
    server = uvicorn.Server(uvicorn.Config(create_app(annotator), port=port, log_level="error"))
    with ThreadPoolExecutor(1) as threads:
        threads.submit(server.run)
        try:
            wait_until(lambda: listens(port))
            first = post_and_leave(port, {"proteins": [QUERY | {"sequence": "MKW"}]})
            wait_until(lambda: featurized)
            leaver = post_and_leave(port, {"proteins": [QUERY | {"sequence": "MKY"}]})
            wait_until(lambda: len(server.server_state.tasks) == 2)
            leaver.close()
            wait_until(lambda: len(server.server_state.tasks) == 1, seconds=10)
            release.set()
            assert first.getresponse().status == 200
            assert post_and_leave(port, {"proteins": [QUERY | {"sequence": "MKF"}]}).getresponse().status == 200
        finally:
            release.set()
            server.should_exit = True
    assert featurized == ["MKW", "MKF"]


def test_a_stalled_client_does_not_hold_off_sigterm(models):
    port = free_port()
    with started("protfad", "serve", "--model", models["ec"], "--port", port) as server:
        wait_until(lambda: listens(port))
        with closing(post_and_leave(port, {"proteins": [QUERY]}, withheld=5)):
            httpx.get(f"http://127.0.0.1:{port}/health")
            server.terminate()
            server.wait(20)


def test_mlflow_serves_a_model_folder(models):
    port, folder = free_port(), models["go-mf"]
    environments = yaml.safe_load((folder / "MLmodel").read_text())["flavors"]["python_function"]["env"]
    assert "-r requirements.txt" in yaml.safe_load((folder / environments["virtualenv"]).read_text())["dependencies"]
    assert (folder / environments["conda"]).exists()
    protein = QUERY | {"domains": [{"entry": "IPR900001", "start": 2, "end": 9}]}
    with started("mlflow", "models", "serve", "-m", folder, "--port", port, "--env-manager", "local"):
        wait_until(lambda: listens(port))
        for key in ("dataframe_records", "inputs"):
            reply = httpx.post(f"http://127.0.0.1:{port}/invocations", json={key: [protein]}, timeout=120)
            assert {row["protein"] for row in reply.json().get("predictions", ())} == {"a"}, reply.text


def test_structures_come_as_text(client, data, proteome):
    file = min((proteome / "structures").iterdir())
    sequence = data.sequences(data.rows(*data.splits)).to_pydict()["sequence"][int(file.stem[3:]) - 1]
    body = [{"id": "a", "sequence": sequence, "structure": text} for text in (file.read_text(), "no atoms")]
    good, bad = client.post("/predict", json={"proteins": body}).json()["proteins"]
    assert (good["modalities"], bad["modalities"]) == ("sequence;structure", "sequence")
    assert "structure" in bad["notes"]
    assert "/tmp" not in bad["notes"]


def test_limits_and_the_token(client):
    assert "/predict" in client.get("/openapi.json").json()["paths"]
    assert (
        client.post("/predict", json={"proteins": [QUERY]}, headers={"Authorization": "Bearer no"}).status_code == 401
    )
    assert client.post("/predict", json={"proteins": [QUERY] * 1001}).status_code == 422
    assert client.post("/predict", json={"proteins": [QUERY | {"sequence": "M" * 500_001}]}).status_code == 422
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=10)
    connection.request("POST", "/predict", headers={"Authorization": f"Bearer {TOKEN}", "Content-Length": str(10**10)})
    assert connection.getresponse().status == 413  # before any of the body is sent


def test_without_a_token_it_serves_loopback_only(models, capsys, monkeypatch):
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it must not listen"))
    assert protfad("serve", "--model", models["ec"], "--host", "0.0.0.0") == 2
    assert "PROTFAD_TOKEN" in capsys.readouterr().err
    app = TestClient(create_app(Annotator(models["ec"])), base_url="http://localhost")
    assert [app.get("/health", headers={"Host": host}).status_code for host in ("localhost", "page.example")] == [
        200,
        403,
    ]
