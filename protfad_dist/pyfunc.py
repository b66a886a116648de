"""What `mlflow.pyfunc.load_model` calls for one of our model folders."""

from typing import Any

import numpy as np
import pyarrow as pa

from protfad_dist.api import Annotator, Domain, InputError, Protein


class _Model:
    def __init__(self, folder: str) -> None:
        self.annotator = Annotator(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """Every score from 0.01, as a data frame, for a data frame or a list of records with `Protein`'s fields."""
        given = _plain(model_input)
        records = given if isinstance(given, list) else pa.table(given).to_pylist()
        return self.annotator.annotate(map(_protein, records)).scores.to_pandas()


def _plain(value: Any) -> Any:
    """MLflow's server turns the values of a request into NumPy arrays."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _protein(record: dict[str, Any]) -> Protein:
    if not {"id", "sequence"} <= record.keys() <= set(Protein._fields):
        raise InputError(f"a protein needs id and sequence, of {', '.join(Protein._fields)}; got {', '.join(record)}")
    if record.get("structure"):  # under `mlflow models serve`, a path would let clients read the server's files
        raise InputError("the MLflow flavour takes no structure files; use `protfad serve` or the Python API")
    domains = [
        Domain(domain) if isinstance(domain, str) else Domain(**domain) for domain in record.get("domains") or ()
    ]
    return Protein(**record)._replace(domains=domains)


def _load_pyfunc(folder: str) -> _Model:
    return _Model(folder)
