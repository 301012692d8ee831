"""The dead-man's switch: a dead scheduler cannot report itself, so an outside monitor has to miss it."""

import logging
import os

from loop_engine.model.config import Job
from loop_engine.model.record import Record
from loop_engine.model.secrets import PING_URL

log = logging.getLogger(__name__)

TRIES, TIMEOUT_SECONDS = 3, 10


def ping(job: Job, record: Record) -> None:
    """Only once the record is written, which shows that the whole path works."""
    url = os.environ.get(PING_URL, "").strip() or job.options.get("ping_url")
    if not (url and job.is_watchdog) or record.status == "failed":
        return
    import requests

    for _ in range(TRIES):
        try:
            requests.get(url, timeout=TIMEOUT_SECONDS).raise_for_status()
            return
        except (requests.RequestException, ValueError) as error:
            log.warning("The dead-man URL did not answer (%s).", type(error).__name__)  # its text has the URL
