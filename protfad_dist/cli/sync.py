from protfad_dist.cli.options import NO_OVERRIDES, Overrides


def sync(*, overrides: Overrides = NO_OVERRIDES) -> None:
    """Send MLflow the runs that it missed while it was down."""
    from protfad_dist.common.console import say
    from protfad_dist.common.errors import RunError
    from protfad_dist.runtime.tracking import send_waiting, tracking_uri, without_password

    settings = overrides.for_prediction().settings().tracking
    waiting, taken = send_waiting(settings)
    if taken < waiting:
        raise RunError(f"{waiting - taken} of {waiting} runs are still waiting")
    say(f"Sent {taken} runs from {settings.outbox} to {without_password(tracking_uri(settings))}")
