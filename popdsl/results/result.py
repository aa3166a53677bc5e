"""A fit's outcome, kept as one ArviZ NetCDF file."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr
from pydantic import ValidationError

from popdsl.errors import PopdslError
from popdsl.files import written_atomically
from popdsl.results.record import FORMAT, VERSION, Options, Record
from popdsl.results.text import describe, settings_in

QUANTILES = {"q05": 0.05, "q50": 0.5, "q95": 0.95}
MAX_VALUES = 200_000_000


@dataclass(frozen=True, repr=False)
class Result:
    tree: xr.DataTree  # as ArviZ takes it
    record: Record
    model_text: str
    options: Options | None = None

    @property
    def posterior(self) -> xr.Dataset:
        return self.tree["posterior"].to_dataset() if "posterior" in self.tree else xr.Dataset()

    @property
    def converged(self) -> bool:
        return self.record.status == "converged"

    @property
    def log_evidence(self) -> float | None:
        return self.record.log_evidence

    @property
    def settings(self) -> list[str]:
        """The priors and values that `--set`, or a `set` in the file, has changed."""
        return settings_in(self.model_text)

    def summary(self) -> dict[str, Any]:
        """What `popdsl summary --json` prints."""
        return {
            **json.loads(self.record.model_dump_json()),
            "converged": self.converged,
            "settings": self.settings,
            "parameters": self._quantiles(),
        }

    def _quantiles(self) -> dict[str, dict[str, float]]:
        return {
            str(name): {key: float(np.quantile(draws, share)) for key, share in QUANTILES.items()}
            for name, draws in self.posterior.data_vars.items()
            if np.isfinite(draws).all()
        }

    def __str__(self) -> str:
        return describe(self.record, self.settings, self._quantiles())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from popdsl.results.html import result_html

        return result_html(self)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        if Path(path).exists() and not overwrite:
            raise PopdslError(f"{path}: exists already; choose another name, or allow overwriting")
        tree = self.tree.copy()
        tree.attrs = {
            "format": FORMAT,
            "format_version": VERSION,
            "model": self.model_text.replace("\0", ""),
            "data_fingerprint": self.record.data.fingerprint,
            "record": self.record.model_dump_json(indent=1),
        }
        if self.options:
            tree.attrs["options"] = self.options.model_dump_json()
        contents = _as_netcdf(tree)
        with written_atomically(Path(path)) as scratch:
            scratch.write_bytes(contents)


def _as_netcdf(tree: xr.DataTree) -> bytes:
    """In memory, since HDF5 copes badly with a full disk. `to_netcdf` would ask any Dask scheduler for a lock."""
    with h5netcdf.File(contents := io.BytesIO(), "w") as file:
        for node in tree.subtree:
            group = file if node.is_root else file.create_group(node.path)
            node.to_dataset(inherit=False).dump_to_store(xr.backends.H5NetCDFStore(group, mode="w"))
    return contents.getvalue()


def open_result(path: str | Path) -> Result:
    with _reading(path), xr.open_datatree(path, engine="h5netcdf", phony_dims="sort") as tree:
        record = _record(tree.attrs, path)
        if sum(values.size for node in tree.subtree for values in node.variables.values()) > MAX_VALUES:
            raise PopdslError(f"{path}: holds more than {MAX_VALUES:,} values")
        options = Options.model_validate_json(tree.attrs["options"]) if "options" in tree.attrs else None
        return Result(tree.load(), record, str(tree.attrs["model"]), options)


def open_record(path: str | Path) -> Record:
    """Without the draws, which take far longer to open."""
    with _reading(path), h5netcdf.File(path, "r") as file:
        return _record(file.attrs, path)


def _record(attributes: Mapping[Any, Any], path: str | Path) -> Record:
    if str(attributes.get("format")) != FORMAT:
        raise PopdslError(f"{path}: is not a result of `popdsl fit`")
    if (version := int(attributes["format_version"])) > VERSION:
        raise PopdslError(
            f"{path}: is in result format {version}, and this popdsl reads up to {VERSION}. Upgrade popdsl."
        )
    return Record.model_validate_json(attributes["record"])


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    if not Path(path).is_file():
        raise PopdslError(f"{path}: no such file")
    try:
        yield
    except (OSError, KeyError, TypeError, ValueError, ValidationError) as fault:
        reason = str(fault).partition("\n")[0]
        raise PopdslError(f"{path}: is not a result of `popdsl fit`, or is damaged ({reason})") from None
