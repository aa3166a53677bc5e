"""Everything that a result says besides its draws. Changing a field means a new format and a migration."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from popdsl.likelihood.guard_report import GuardReport

FORMAT, VERSION = "popdsl result", 1


class DataRecord(BaseModel):
    name: str
    fingerprint: str
    mock: bool
    truth: dict[str, float]
    coverage: dict[str, tuple[float, float]]
    coverage_origin: str
    lost: dict[str, float]  # by event: the share of its samples outside the coverage


class Options(BaseModel):
    """What a fit was asked for, where None is the default. It stands beside the record, and a file may lack it."""

    ess: int | None = None
    budget: int | None = None


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")

    title: str
    data: DataRecord
    scale_free: bool
    free_parameters: list[str]
    sampler: str
    seed: int
    seconds: float
    likelihood_calls: int  # exact, on all the data
    approximate_calls: int  # on a subsample

    status: Literal["converged", "not converged", "undetermined"]
    reasons: list[str]
    effective_volume: float
    effective_volume_error: float
    guards: list[GuardReport]
    variance_sources: dict[str, float]

    # These are None if the fit is undetermined.
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    run_log_evidences: list[float] | None = None
    max_log_likelihood: float | None = None
    log_mean_likelihood: float | None = None
    ess_min: float | None = None
    pareto_k: float | None = None
    r_hat_max: float | None = None
    bits_lost_to_scatter: float | None = None
    bits_lost_to_bias: float | None = None
