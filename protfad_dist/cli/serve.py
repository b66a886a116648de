import os
from typing import Annotated

from cyclopts import Parameter, validators

from protfad_dist.cli.options import NO_OVERRIDES, Esm, Models, Overrides
from protfad_dist.common.errors import InputError

SHORTEST_TOKEN = 16
GRACE_SECONDS = 5  # after SIGTERM, for open requests; a client that stalls would hold the server for ever


def serve(
    *,
    model: Models,
    port: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=65535))] = 8000,
    host: str = "127.0.0.1",
    esm: Esm = None,
    overrides: Overrides = NO_OVERRIDES,
) -> None:
    """Answer predictions over HTTP: POST /predict, GET /health, GET /openapi.json.

    Parameters
    ----------
    host
        Any address but loopback needs a token in the environment variable PROTFAD_TOKEN.
    """
    import uvicorn

    from protfad_dist.api import Annotator
    from protfad_dist.serve.app import create_app, is_loopback

    token = os.environ.get("PROTFAD_TOKEN") or None
    if not is_loopback(host) and len(token or "") < SHORTEST_TOKEN:
        raise InputError(
            f"--host {host} is open to the network: set PROTFAD_TOKEN to {SHORTEST_TOKEN} or more characters"
        )
    annotator = Annotator(model, esm=esm, settings=overrides.for_prediction())
    annotator.warm_up()
    uvicorn.run(create_app(annotator, token), host=host, port=port, timeout_graceful_shutdown=GRACE_SECONDS)
