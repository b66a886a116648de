"""The `protfad` command. A module here imports its job only when it runs, which keeps `--help` quick."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from protfad_dist.cli import demo, evaluate, featurize, fetch, inspect, predict, pretrain, serve, train
from protfad_dist.errors import InputError, RunError
from protfad_dist.runtime.environment import silence_telemetry

app = App(
    name="protfad",
    help="Train and use domain-aware protein function predictors.",
    default_parameter=Parameter(negative=()),
)
app.command(fetch.fetch)
app.command(demo.demo)
app.command(featurize.featurize)
app.command(inspect.inspect)
app.command(pretrain.pretrain)
app.command(train.train)
app.command(evaluate.evaluate)
app.command(predict.predict)
app.command(serve.serve)


def main(arguments: Sequence[str] | None = None) -> int:
    silence_telemetry()
    given = sys.argv[1:] if arguments is None else arguments
    tokens = [token for token in given if not token.startswith("--local_rank=")]  # DeepSpeed's launcher adds it
    try:
        command, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
    except (CycloptsError, InputError) as error:
        return _fail(error, 2)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RunError, OSError) as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return _fail("interrupted; the same command goes on from here", 1)
    return 0


def _fail(error: object, status: int) -> int:
    print(f"protfad: {error}", file=sys.stderr)
    return status
