import http.client
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

from protfad_dist.api import Annotator
from protfad_dist.serve.app import create_app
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
        ) as own:
            yield own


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
    assert len({tuple(own) for own in terms}) > 1


def test_a_bad_request_fails_alone(client):
    bodies = [{"proteins": [QUERY]}] * 3 + [{"proteins": [QUERY | {"embedding": [1.0]}]}]
    with ThreadPoolExecutor(4) as threads:
        assert [
            reply.status_code for reply in threads.map(lambda body: client.post("/predict", json=body), bodies)
        ] == [200] * 3 + [422]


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
