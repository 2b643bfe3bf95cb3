"""What outlives a run: operating points, their verdicts and the jobs that compute them."""

from tsa_engine.workspace.batches import DuplicateBatchError, StoredBatch
from tsa_engine.workspace.jobs import Job
from tsa_engine.workspace.workspace import BASE_POINT, StoredPoint, Workspace

__all__ = ["BASE_POINT", "DuplicateBatchError", "Job", "StoredBatch", "StoredPoint", "Workspace"]
