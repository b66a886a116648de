# Source this in a shell that calls `ray`, `deepspeed` or `mlflow` itself. It activates .venv, switches their
# telemetry off, and keeps Ray's client on loopback.
protfad_root=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")/.." && pwd)
if [ -f "$protfad_root/.venv/bin/activate" ]; then
    . "$protfad_root/.venv/bin/activate"
fi
eval "$(python -m protfad_dist.runtime.environment)"
unset protfad_root
