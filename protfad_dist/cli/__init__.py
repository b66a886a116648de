"""The `protfad` command. A module here imports its job only when it runs, which keeps `--help` quick."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from protfad_dist.cli import (
    demo,
    doctor,
    embeddings,
    evaluate,
    featurize,
    fetch,
    inspect,
    predict,
    pretrain,
    serve,
    study,
    sync,
    train,
)
from protfad_dist.common.console import leads
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.common.stopping import on_sigterm
from protfad_dist.runtime.environment import silence_telemetry

app = App(
    name="protfad",
    help="Train and use domain-aware protein function predictors.",
    default_parameter=Parameter(negative=()),
)
COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    fetch.fetch,
    featurize.featurize,
    inspect.inspect,
    pretrain.pretrain,
    train.train,
    evaluate.evaluate,
    predict.predict,
    serve.serve,
    study.study,
    embeddings.query,
    embeddings.export,
    embeddings.analyse,
    doctor.doctor,
    sync.sync,
]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    silence_telemetry()
    # With torch loaded, a full garbage collection takes 0.15 s, and imports alone would set off several.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    given = sys.argv[1:] if arguments is None else arguments
    tokens = [token for token in given if not token.startswith("--local_rank=")]  # DeepSpeed's launcher adds it
    try:
        command, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
        with on_sigterm(signal.default_int_handler):
            command(*bound.args, **bound.kwargs)
    except (CycloptsError, InputError) as error:
        return _fail(error, 2)
    except BrokenPipeError:  # as under `| head`: nothing to say, but the work is not done
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 1
    except (RunError, OSError) as error:
        return _fail(error, 1)
    except KeyboardInterrupt:  # a launcher also ends the other ranks like this when the first has failed
        return _fail("interrupted; the same command goes on from here", 1) if leads() else 1
    return 0


def _fail(error: object, status: int) -> int:
    print(f"protfad: {error}", file=sys.stderr)
    return status
